#include "arithmetic.cuh"
#include "commands.cuh"
#include "counting.cuh"
#include "radix.cuh"
#include "streaming.cuh"

#include "../problems/worker.hpp"

int main(int argc, char **argv) { return serve(argc, argv); }
