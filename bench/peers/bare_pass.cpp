// A lower bound on any checker's time: one pass over the mapped bytes of each file, on one thread.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <span>

int main(int argc, char** argv) {
  std::uint32_t largest = 0;
  for (const char* path : std::span(argv + 1, argc - 1)) {
    const int file = open(path, O_RDONLY);
    const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) return 1;  // NOLINT(performance-no-int-to-ptr): the system's macro
    for (const std::uint32_t word : std::span(static_cast<const std::uint32_t*>(bytes), size / 4))
      largest = std::max(largest, word);
    munmap(bytes, size);
    close(file);
  }
  std::printf("%u\n", largest);
}
