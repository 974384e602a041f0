// Mistakes after which the program never learns that its kernel has ended.
#pragma once

#include "harness.hpp"

#include <atomic>
#include <cassert>
#include <thread>

FATAL(a_search_that_never_ends) {
    Array<int> array(queue);
    volatile int *data = array.data;
    queue.single_task<class Search>([=] {
        while (data[N - 1 + wrong] != N) {
        }
    }).wait();
}

FATAL(an_assert_that_fails) {
    Array<int> array(queue);
    int *data = array.data;
    queue.single_task<class Asserting>([=] { assert(data[N - 1 + wrong] == N); }).wait();
}

FATAL(an_abort_that_an_exit_could_overtake) {
    Array<int> array(queue);
    int *data = array.data;
    queue.single_task<class Pending>([=] { *data = 1; });
    if (wrong) {
        static std::atomic<bool> has_begun;
        std::thread([] {
            has_begun = true;
            std::abort();
        }).detach();
        while (!has_begun)
            std::this_thread::yield();
        std::this_thread::sleep_for(std::chrono::milliseconds(150));
        std::exit(0);
    }
}
