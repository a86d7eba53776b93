// Linux, macOS and WebAssembly.
#ifndef _WIN32

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/error.hpp"
#include "base/native.hpp"
#include "base/simd.hpp"
#include "base/system.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxTransferBytes = 1 << 30;  // macOS and Node.js reject 2 GiB

InputError makeSystemError(std::string_view action, std::string_view name, int code = errno) {
  return InputError(fmt::format("cannot {} `{}`: {}", action, name, std::generic_category().message(code)));
}

/// A .gltf may have one buffer file per accessor, which exceeds the default RLIMIT_NOFILE.
void extendOpenFileLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
#ifdef __APPLE__
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, OPEN_MAX);  // macOS rejects RLIM_INFINITY
#endif
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

namespace native {

OpenFile openToRead(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
  OpenFile file{open(path.c_str(), kFlags)};
  if (file.descriptor < 0 && errno == EMFILE) {
    extendOpenFileLimit();
    file.descriptor = open(path.c_str(), kFlags);
  }
  if (file.descriptor < 0) throw makeSystemError("open", path.native());
  struct stat status = {};
  fstat(file.descriptor, &status);
  if (S_ISREG(status.st_mode)) file.type = std::filesystem::file_type::regular;
  if (S_ISDIR(status.st_mode)) file.type = std::filesystem::file_type::directory;
  file.size = status.st_size;
  return file;
}

Descriptor createTemporary(const std::filesystem::path& path, const std::filesystem::path& destination) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno == EEXIST) return kNoDescriptor;
  if (file < 0) throw makeSystemError("write", destination.native());
  struct stat existing = {};
  if (stat(destination.c_str(), &existing) == 0) fchmod(file, existing.st_mode & 0777);
  return file;
}

Descriptor getStandardOutput() {
  return STDOUT_FILENO;
}

std::size_t readAt(Descriptor file, std::uint64_t offset, std::span<char> output, std::string_view name) {
  const std::size_t requested = std::min(output.size(), kMaxTransferBytes);
  while (true) {
    const ssize_t bytesRead = pread(file, output.data(), requested, static_cast<off_t>(offset));
    if (bytesRead >= 0) return bytesRead;
    if (errno != EINTR) throw makeSystemError("read", name);
  }
}

std::size_t write(Descriptor file, std::string_view bytes, std::string_view name) {
  const ssize_t written = ::write(file, bytes.data(), std::min(bytes.size(), kMaxTransferBytes));
  if (written < 0 && errno != EINTR) throw makeSystemError("write", name);
  return std::max<ssize_t>(written, 0);
}

void sync(Descriptor file, std::string_view name) {
  if (fsync(file) != 0) throw makeSystemError("write", name);
}

void close(Descriptor file) {
  ::close(file);
}

void replace(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw makeSystemError("write", to.native());
}

std::uint64_t getFileId(const std::filesystem::path& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace native

bool isTerminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0;
}

std::size_t getTerminalWidth(std::FILE* stream) {
  winsize size = {};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::size_t countAvailableCores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void configureAllocator() {
#ifdef __GLIBC__
  constexpr int kMegabyte = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, 32 * kMegabyte);
  mallopt(M_TRIM_THRESHOLD, 128 * kMegabyte);
  mallopt(M_TOP_PAD, 16 * kMegabyte);
#endif
}

void prefetchPages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  constexpr std::size_t kMinPrefaultBytes = 32 << 10;
  if (bytes < kMinPrefaultBytes) return;
  const std::size_t page = getpagesize();
  if (std::align(page, page, block, bytes) != nullptr) madvise(block, bytes, MADV_POPULATE_WRITE);
#endif
}

#ifdef __EMSCRIPTEN__

// Node.js owns the streams and the signals, so the launcher handles both.
void configureStandardStreams() {}
void installInterruptHandler() {}

#else

void configureStandardStreams() {
  std::signal(SIGPIPE, SIG_IGN);
  // `open` returns the lowest free descriptor. stdout is read-only, so that writes to it still fail.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
  }
}

void installInterruptHandler() {
  // A write beyond RLIMIT_FSIZE must fail with a message rather than terminate the process.
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current = {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int signal = 0;
    sigwait(&signals, &signal);
    native::discardStagedFiles();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(signal);
  }).detach();
}

#endif

}  // namespace morphlint

#endif
