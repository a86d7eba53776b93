#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace morphlint {

// The operating system interface, built on posix.cpp or windows.cpp. Failures throw InputError.

inline constexpr std::uint64_t kMaxTextFileBytes = 64'000'000;

/// Thread-safe random access to the bytes of one file.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  virtual void read(std::uint64_t offset, std::span<char> output) const = 0;

  [[nodiscard]] std::string readRange(std::uint64_t offset, std::uint64_t length) const {
    std::string bytes(length, '\0');
    read(offset, bytes);
    return bytes;
  }
};

/// A regular file. It is not memory-mapped, since truncating a mapped file crashes the process.
class InputFile final : public ByteSource {
 public:
  explicit InputFile(const std::filesystem::path& path);
  ~InputFile() override;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<char> output) const override;

 private:
  std::string name_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// The file system from which assets, buffers, references and contracts are read. Failures throw InputError.
class FileStore {
 public:
  virtual ~FileStore() = default;
  [[nodiscard]] virtual std::unique_ptr<const ByteSource> open(const std::filesystem::path& path) const = 0;
  /// Follows symbolic links. Returns `not_found` if the file does not exist.
  [[nodiscard]] virtual std::filesystem::file_type getFileType(const std::filesystem::path& path) const = 0;
};

const FileStore& getDiskFileStore();

/// In-memory files. The bytes must outlive the store and every asset loaded from it.
class MemoryFileStore : public FileStore {
 public:
  void add(const std::filesystem::path& path, std::string_view bytes) {
    files_[path.lexically_normal()] = bytes;
  }

  [[nodiscard]] std::unique_ptr<const ByteSource> open(const std::filesystem::path& path) const override;
  [[nodiscard]] std::filesystem::file_type getFileType(const std::filesystem::path& path) const override;

 private:
  std::map<std::filesystem::path, std::string_view> files_;
};

/// Reads a whole file. Throws an InputError if it is not regular or exceeds `maxBytes`.
std::string readText(const FileStore& files, const std::filesystem::path& path,
                     std::uint64_t maxBytes = kMaxTextFileBytes);
inline std::string readWholeFile(const std::filesystem::path& path,
                                 std::uint64_t maxBytes = kMaxTextFileBytes) {
  return readText(getDiskFileStore(), path, maxBytes);
}

/// Metadata that changes when a file is written or replaced. All zeros if the file does not exist.
struct FileStamp {
  std::uint64_t fileId = 0;  // inode number; detects a replacement with the same size and time
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  bool operator==(const FileStamp&) const = default;
};

FileStamp getFileStamp(const std::filesystem::path& path);

enum class Overwrite { No, Yes };

inline bool isStandardOutput(const std::filesystem::path& path) {
  return path == "-";
}

/// A temporary file in the destination's directory, which `commit` renames atomically. Standard output cannot
/// be staged, and is written directly.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path destination);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  /// The path of the temporary file.
  [[nodiscard]] std::filesystem::path stagedPath() const { return temporary_; }
  void write(std::string_view bytes);
  /// Flushes to disk, so that a full disk is detected before any file is replaced.
  void sync();
  void commit(Overwrite overwrite);

 private:
  std::filesystem::path destination_;
  std::string temporary_;
  int descriptor_ = -1;
};

void writeWholeFile(const std::filesystem::path& path, std::string_view bytes, Overwrite overwrite);

bool isTerminal(std::FILE* stream);
/// The width in columns; zero if `stream` is not a terminal.
std::size_t getTerminalWidth(std::FILE* stream);
/// The number of cores that this process may use.
std::size_t countAvailableCores();
/// Reserves the descriptors of closed standard streams, and makes a write to a broken pipe fail instead of
/// terminating the process. Call it before any file is opened.
void configureStandardStreams();
/// Makes Ctrl-C remove staged files and clear the progress line before the process exits.
void installInterruptHandler();

/// Makes the allocator retain large freed blocks: page faults cost more than most passes over the data.
void configureAllocator();

}  // namespace morphlint
