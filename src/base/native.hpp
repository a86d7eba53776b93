#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

/// The system calls behind files.cpp, implemented in posix.cpp and windows.cpp. `name` is the file's name in
/// error messages.
namespace morphlint::native {

using Descriptor = int;
inline constexpr Descriptor kNoDescriptor = -1;

struct OpenFile {
  Descriptor descriptor = kNoDescriptor;
  std::filesystem::file_type type = std::filesystem::file_type::unknown;
  std::uint64_t size = 0;
};

/// Opens `path` without blocking and without locking it.
OpenFile openToRead(const std::filesystem::path& path);
/// Creates `path`, which will replace `destination`. Returns kNoDescriptor if `path` exists.
Descriptor createTemporary(const std::filesystem::path& path, const std::filesystem::path& destination);
Descriptor getStandardOutput();

// `readAt` and `write` return the number of bytes transferred, which may be less than requested.
std::size_t readAt(Descriptor file, std::uint64_t offset, std::span<char> output, std::string_view name);
std::size_t write(Descriptor file, std::string_view bytes, std::string_view name);
void sync(Descriptor file, std::string_view name);
void close(Descriptor file);

/// Renames `from` to `to`, even if this process has `to` open. On failure both files are unchanged.
void replace(const std::filesystem::path& from, const std::filesystem::path& to);
/// The inode number or Windows file index; zero on failure.
std::uint64_t getFileId(const std::filesystem::path& path);

/// Removes all temporary files and blocks further staging and commits. For interrupt handlers; in files.cpp.
void discardStagedFiles();

}  // namespace morphlint::native
