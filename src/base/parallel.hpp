#pragma once

#include <cstddef>
#include <functional>

namespace morphlint {

/// Sets the process-wide limit on concurrent threads. No loop may be running.
void setThreadCount(std::size_t threads);
std::size_t getThreadCount();

/// Calls `body` for each index below `count`, dispatched in ascending order. A nested loop uses the threads
/// that outer loops leave idle. If bodies throw, the exception of the lowest index is rethrown.
void parallelFor(std::size_t count, const std::function<void(std::size_t)>& body);

/// Runs `first` and `second`, concurrently if a thread is available.
void runInParallel(const std::function<void()>& first, const std::function<void()>& second);

}  // namespace morphlint
