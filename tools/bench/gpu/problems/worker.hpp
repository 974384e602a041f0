// The program of either side. It answers the requests that `workers.py` describes.
#pragma once

#include "arithmetic.hpp"
#include "commands.hpp"
#include "counting.hpp"
#include "streaming.hpp"

#include <array>
#include <chrono>
#include <dlfcn.h>
#include <iostream>
#include <map>

inline const std::map<std::string, Problem (*)(bool small)> PROBLEMS = {
    {"triad", triad},
    {"stencil", stencil},
    {"reduction", reduction},
    {"scan", scan},
    {"matrix-product", matrix_product},
    {"transpose", transpose},
    {"histogram", histogram},
    {"n-body", n_body},
    {"black-scholes", black_scholes},
    {"sparse-product", sparse_product},
    {"softmax", softmax},
    {"radix-pass", radix_pass},
    {"from-pageable", copy_to_device<Host::pageable>},
    {"to-pageable", copy_to_host<Host::pageable>},
    {"from-pinned", copy_to_device<Host::pinned>},
    {"to-pinned", copy_to_host<Host::pinned>},
    {"launch", launches<device::accumulate>},
    {"launch-without-event", launches<device::accumulate_without_event>},
};

inline double batch_seconds(const Problem &problem) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < problem.batch; ++i) problem.run();
  device::wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline void answer_check(const Problem &problem) {
  batch_seconds(problem);
  try {
    problem.check();
    std::cout << "{\"device\": \"" << device::name() << "\"}" << std::endl;
  } catch (const WrongResult &wrong) {
    std::cout << "{\"wrong\": \"" << wrong.what() << "\"}" << std::endl;
  }
}

inline void answer_time(const Problem &problem, size_t least_samples, double least_seconds) {
  batch_seconds(problem);
  std::vector<double> samples;
  for (double spent = 0; samples.size() < least_samples || spent < least_seconds;)
    spent += samples.emplace_back(batch_seconds(problem));
  std::cout << "{\"seconds\": ";
  for (size_t i = 0; i < samples.size(); ++i)
    std::cout << (i ? ", " : "[") << samples[i] / problem.batch;
  std::cout << "]}" << std::endl;
}

// As `HostTimer` in `probes.py`. The meter is among the OpenCL layers.
inline void answer_probe(const Problem &problem) {
  void *meter = dlopen("libmeter.so", RTLD_NOW | RTLD_NOLOAD);
  auto take_times = meter ? (bool (*)(double *))dlsym(meter, "take_times") : nullptr;
  double seconds[4];
  if (!take_times || !take_times(seconds)) throw std::runtime_error("the meter is not in place");
  constexpr int BATCHES = 10;
  std::vector<std::array<double, 4>> turns(BATCHES);
  for (auto &turn : turns) {
    take_times(seconds);
    for (int i = 0; i < problem.batch; ++i) problem.run();
    take_times(turn.data());
    device::wait();
  }
  std::cout << "{\"host_seconds\": [";
  for (auto &turn : turns) {
    std::cout << (&turn == &turns[0] ? "" : ", ");
    for (int i = 0; i < 4; ++i) std::cout << (i ? ", " : "[") << turn[i] / problem.batch;
    std::cout << "]";
  }
  std::cout << "]}" << std::endl;
}

inline int serve(int argc, char **argv) try {
  bool small = argc > 1 && std::string(argv[1]) == "--small";
  std::map<std::string, Problem> made;
  for (std::string request, name; std::cin >> request >> name;) {
    if (!PROBLEMS.count(name)) throw std::runtime_error("there is no problem " + name);
    if (!made.count(name)) made.emplace(name, PROBLEMS.at(name)(small));
    size_t samples;
    double seconds;
    if (request == "check") answer_check(made.at(name));
    else if (request == "time" && std::cin >> samples >> seconds)
      answer_time(made.at(name), samples, seconds);
    else if (request == "probe") answer_probe(made.at(name));
    else throw std::runtime_error("cannot read the request " + request);
  }
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << std::endl;
  return 1;
}
