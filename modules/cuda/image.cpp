// The kernels, as nvcc compiled them.

asm(".pushsection .rodata\n"
    ".balign 16\n"
    ".globl wiregap_kernels\n"
    ".hidden wiregap_kernels\n"
    "wiregap_kernels: .incbin \"" WIREGAP_FATBIN
    "\"\n"
    ".popsection");
