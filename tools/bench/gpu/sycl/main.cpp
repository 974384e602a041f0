#include "arithmetic.hpp"
#include "commands.hpp"
#include "counting.hpp"
#include "radix.hpp"
#include "streaming.hpp"

#include "../problems/worker.hpp"

int main(int argc, char **argv) { return serve(argc, argv); }
