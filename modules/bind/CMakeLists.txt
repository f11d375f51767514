# The program carries this for its own ranks, and preloads it into the mpirun that it starts.
target_sources(wiregap PRIVATE bind.cpp)
target_link_options(wiregap PRIVATE LINKER:--export-dynamic-symbol=bind)

add_module(bind SOURCES bind.cpp)
# mpirun has no sanitizer's runtime.
target_compile_options(bind PRIVATE -fno-sanitize=all)
target_link_options(bind PRIVATE -fno-sanitize=all)
