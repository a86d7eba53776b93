#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/system.hpp"

namespace morphlint {
namespace {

/// The process-wide thread limit, and how many more threads may start.
struct ThreadBudget {
  std::size_t total = countAvailableCores();
  std::atomic<std::ptrdiff_t> available = static_cast<std::ptrdiff_t>(total) - 1;

  bool tryAcquire() {
    std::ptrdiff_t observed = available.load();
    while (observed > 0 && !available.compare_exchange_weak(observed, observed - 1)) {
    }
    return observed > 0;
  }
};

ThreadBudget& getThreadBudget() {
  static ThreadBudget instance;
  return instance;
}

}  // namespace

void setThreadCount(std::size_t threads) {
  getThreadBudget().total = std::max<std::size_t>(threads, 1);
  getThreadBudget().available = static_cast<std::ptrdiff_t>(getThreadBudget().total) - 1;
}

std::size_t getThreadCount() {
  return getThreadBudget().total;
}

void parallelFor(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0, activeCount = 1;
  std::mutex failureMutex;
  std::exception_ptr failure;
  std::size_t failedIndex = 0;
  const auto runIteration = [&](std::size_t index) {
    try {
      body(index);
    } catch (...) {
      const std::scoped_lock lock(failureMutex);
      next = count;
      if (failure && failedIndex < index) return;
      failure = std::current_exception();
      failedIndex = index;
    }
  };
  // Returns a thread to the budget, except the last, which the caller of the loop continues on.
  const auto releaseThread = [&] {
    if (--activeCount > 0) ++getThreadBudget().available;
  };

  std::vector<std::thread> workers;
  for (std::size_t index = next++; index < count; index = next++) {
    try {
      while (next + workers.size() < count && getThreadBudget().tryAcquire()) {
        ++activeCount;
        workers.emplace_back([&] {
          for (std::size_t claimed = next++; claimed < count; claimed = next++) runIteration(claimed);
          releaseThread();
        });
      }
    } catch (const std::system_error&) {
      releaseThread();  // thread creation failed, so the running threads take its iterations
    }
    runIteration(index);
  }
  releaseThread();
  for (std::thread& worker : workers) worker.join();
  if (failure) std::rethrow_exception(failure);
}

void runInParallel(const std::function<void()>& first, const std::function<void()>& second) {
  parallelFor(2, [&](std::size_t task) { (task == 0 ? first : second)(); });
}

}  // namespace morphlint
