// Preloaded into a job, it makes rank BROKEN_RANK's all-reduces of 8 KiB and more go wrong as BROKEN_BY says.

#include <mpi.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>

#include "base/environment.hpp"

extern "C" int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                             MPI_Comm comm) {
    using wiregap::from_environment;
    if (count >= 2048 && from_environment("OMPI_COMM_WORLD_RANK") == from_environment("BROKEN_RANK")) {
        const auto way = from_environment("BROKEN_BY");
        while (way == "hang") pause();
        if (way == "abort") std::abort();
        if (way == "throw") std::thread([] { throw std::runtime_error("its thread gave up"); }).join();
        if (way == "MPI_Abort") MPI_Abort(comm, 1);
        if (way == "error") return MPI_ERR_INTERN;
    }
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}
