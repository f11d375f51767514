// A bare loop of MPI_Allreduce, to show what wiregap's module adds to one. Takes the size in bytes and the
// number of iterations, and prints bytes a second.

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <string>

#include "backend/buffer.hpp"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const std::vector<std::string> arguments(argv, argv + argc);
    const std::size_t size = std::stoul(arguments.at(1));
    const int iterations = std::stoi(arguments.at(2));
    // Pages of the same kind as wiregap's.
    const std::size_t half = wiregap::divide_up(size, 4096) * 4096;
    const auto memory = wiregap::Buffer::make_private(2 * half);
    // Some CPUs write zeros back faster than other data.
    std::ranges::fill(memory.region().bytes, std::byte{0x41});
    const auto loop = [&](int count) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < count; ++i)
            MPI_Allreduce(memory.data(), memory.data() + half, static_cast<int>(size / sizeof(float)),
                          MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        return MPI_Wtime() - start;
    };
    loop(iterations / 10 + 1);
    const double seconds = loop(iterations);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) fmt::print("{}\n", wiregap::real(size) * iterations / seconds);
    MPI_Finalize();
}
