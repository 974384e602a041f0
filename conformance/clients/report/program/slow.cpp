// Programs with one fault each that `rur report` must name, and the same programs mended.
//
// Usage: PROGRAM FAULT faulty|mended [LIBMPI]
#include <sycl/sycl.hpp>

#include <dlfcn.h>

#include <map>
#include <string>
#include <vector>

namespace {

constexpr size_t ITEMS = 1 << 14, GROUP = 64;

// Takes a time in proportion to `rounds`, on the host or in a kernel.
unsigned mix(unsigned value, unsigned rounds) {
    for (unsigned round = 0; round < rounds; round++)
        value = (value ^ value >> 7) * 2654435761u;
    return value;
}

struct Program {
    bool is_mended;
    const char *mpi;
    sycl::queue queue{sycl::property::queue::in_order{}};
    unsigned *data = sycl::malloc_device<unsigned>(ITEMS, queue);
    // So that a kernel takes about as long on any processor.
    unsigned cores = queue.get_device().get_info<sycl::info::device::max_compute_units>();

    // libsycl takes the caller's place in the source from `at`.
    void stir(size_t items, size_t group, unsigned rounds,
              const sycl::detail::code_location &at = sycl::detail::code_location::current()) {
        const auto launch = [&, data = data](sycl::handler &handler) {
            handler.parallel_for<class Stir>(sycl::nd_range<1>{items, group}, [=](auto item) {
                const size_t i = item.get_global_id(0);
                data[i] = mix(unsigned(i) + 1, rounds);
            });
        };
        queue.submit(launch, at);
    }
};

void healthy(Program &program) {
    for (unsigned launch = 0; launch < 12 * program.cores; launch++)
        program.stir(ITEMS, GROUP, 20'000);
}

constexpr sycl::specialization_id<unsigned> ROUNDS;

void compilation(Program &program) {
    if (program.is_mended)
        return healthy(program);
    for (unsigned step = 1; step <= 12; step++)
        program.queue.submit([&, data = program.data](sycl::handler &handler) {
            handler.set_specialization_constant<ROUNDS>(step);
            const auto kernel = [=](sycl::nd_item<1> item, sycl::kernel_handler constants) {
                const size_t i = item.get_global_id(0);
                data[i] = mix(unsigned(i), constants.get_specialization_constant<ROUNDS>());
            };
            handler.parallel_for<class Specialized>(sycl::nd_range<1>{ITEMS, GROUP}, kernel);
        });
}

void host_work(Program &program) {
    for (volatile unsigned step = 0, sum = 1; step < 20; step = step + 1) {
        if (program.is_mended)
            program.stir(ITEMS, GROUP, 1000);
        else
            sum = mix(sum, ITEMS * 1000);
        program.stir(ITEMS, GROUP, 100); // after the host's work
        if (!program.is_mended)
            program.queue.wait();
    }
}

void waits(Program &program) {
    for (volatile unsigned step = 0, input = 1; step < 3000; step = step + 1) {
        // It takes less time than the kernel, so without the wait it would cost nothing.
        input = mix(input, 30'000);
        program.stir(ITEMS, GROUP, 40 * program.cores); // waited for
        if (!program.is_mended)
            program.queue.wait();
    }
}

void small_copies(Program &program) {
    std::vector<unsigned> values(ITEMS);
    for (unsigned pass = 0; pass < 2; pass++) {
        const size_t piece = program.is_mended ? ITEMS : 1;
        for (size_t i = 0; i < ITEMS; i += piece)
            program.queue.memcpy(program.data + i, &values[i], piece * sizeof(unsigned)); // small
        program.stir(ITEMS, GROUP, 100);
    }
    program.queue.wait();
}

void pageable_copies(Program &program) {
    constexpr size_t BYTES = 32 << 20;
    std::vector<char> ordinary(program.is_mended ? 0 : BYTES);
    char *const pinned = sycl::malloc_host<char>(BYTES, program.queue);
    char *const device = sycl::malloc_device<char>(BYTES, program.queue);
    for (unsigned step = 0; step < 150; step++)
        program.queue.memcpy(device, program.is_mended ? pinned : ordinary.data(), BYTES); // large
    program.queue.wait();
}

void allocation(Program &program) {
    constexpr size_t ROWS = 10'000, ROW = 32 << 10;
    for (size_t step = 0; step < 3; step++) {
        std::vector<char *> rows(program.is_mended ? 1 : ROWS);
        for (auto &row : rows)
            row = sycl::malloc_device<char>(ROW << step, program.queue);
        program.stir(ITEMS, GROUP, 100); // after the allocations
        program.queue.wait();
        for (auto row : rows)
            sycl::free(row, program.queue);
    }
}

void short_launches(Program &program) {
    const size_t piece = program.is_mended ? ITEMS : 1;
    for (size_t done = 0; done < 2 * ITEMS; done += piece)
        program.stir(piece, 1, 1); // short
}

void narrow_launches(Program &program) {
    for (unsigned step = 0; step < 10; step++)
        program.stir(1024, program.is_mended ? 16 : 1024, 100'000); // one group
}

template <class... Arguments> void call_mpi(void *mpi, const char *name, Arguments... arguments) {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(mpi, name));
    if (!function || function(arguments...) != 0)
        throw std::runtime_error(name);
}

// One program serves both MPIs, so it finds their functions when it runs.
void straggler(Program &program) {
    void *const mpi = dlopen(program.mpi, RTLD_NOW | RTLD_GLOBAL);
    void *const open_mpis = dlsym(mpi, "ompi_mpi_comm_world");
    void *const world = open_mpis ? open_mpis : reinterpret_cast<void *>(0x44000000);
    int rank = 0;
    call_mpi(mpi, "MPI_Init", nullptr, nullptr);
    call_mpi(mpi, "MPI_Comm_rank", world, &rank);
    for (unsigned step = 0; step < 8; step++) {
        program.stir(ITEMS, GROUP, rank == 1 ? 20'000 * program.cores : 100);
        program.queue.wait();
        call_mpi(mpi, "MPI_Barrier", world);
    }
    call_mpi(mpi, "MPI_Finalize");
}

const std::map<std::string, void (*)(Program &)> FAULTS = {
    {"healthy", healthy},
    {"compilation", compilation},
    {"host-work", host_work},
    {"waits", waits},
    {"small-copies", small_copies},
    {"pageable-copies", pageable_copies},
    {"allocation", allocation},
    {"short-launches", short_launches},
    {"narrow-launches", narrow_launches},
    {"straggler", straggler},
};

} // namespace

int main(int, char **arguments) {
    Program program{std::string(arguments[2]) == "mended", arguments[3]};
    FAULTS.at(arguments[1])(program);
    program.queue.wait_and_throw();
}
