// A small program for Intel's tools to watch. With an argument, it writes past its array.
#include <sycl/sycl.hpp>

#include <iostream>

int main(int argc, char **) {
    sycl::queue queue;
    int *const squares = sycl::malloc_shared<int>(4, queue);
    queue.parallel_for(sycl::range<1>(3 + argc), [=](sycl::id<1> at) { squares[at] = at * at; }).wait();
    std::cout << squares[3] << '\n';
    sycl::free(squares, queue);
}
