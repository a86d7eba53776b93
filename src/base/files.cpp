#include <fmt/format.h>

#include <mutex>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/native.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// The temporary files that the interrupt handler removes.
struct StagedFileRegistry {
  std::mutex mutex;
  std::set<std::string> names;
};

StagedFileRegistry& getStagedFileRegistry() {
  static auto* const instance = new StagedFileRegistry;  // never freed: an interrupt may come during exit
  return *instance;
}

/// A write to a symbolic link must replace the link's target, not the link.
fs::path resolveSymlink(fs::path path) {
  std::error_code error;
  if (!fs::is_symlink(path, error)) return path;
  fs::path resolved = fs::canonical(path, error);
  return error ? path : resolved;
}

class MemoryByteSource : public ByteSource {
 public:
  explicit MemoryByteSource(std::string_view bytes) : bytes_(bytes) {}
  [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
  void read(std::uint64_t offset, std::span<char> output) const override {
    if (offset + output.size() > bytes_.size()) throw InputError("the data is truncated");
    bytes_.copy(output.data(), output.size(), offset);
  }

 private:
  std::string_view bytes_;
};

class DiskFileStore : public FileStore {
 public:
  [[nodiscard]] std::unique_ptr<const ByteSource> open(const fs::path& path) const override {
    return std::make_unique<InputFile>(path);
  }
  [[nodiscard]] fs::file_type getFileType(const fs::path& path) const override {
    std::error_code ignoredError;
    return fs::status(path, ignoredError).type();
  }
};

}  // namespace

void native::discardStagedFiles() {
  getStagedFileRegistry().mutex.lock();
  std::error_code ignoredError;
  for (const std::string& name : getStagedFileRegistry().names) fs::remove(name, ignoredError);
  if (isTerminal(stderr)) std::fputs("\r\x1b[K", stderr);
}

InputFile::InputFile(const fs::path& path) : name_(path.string()) {
  const native::OpenFile file = native::openToRead(path);
  if (file.type != fs::file_type::regular) {
    native::close(file.descriptor);
    throw InputError(
        fmt::format("`{}` is {}, not a regular file", name_,
                    file.type == fs::file_type::directory ? "a directory" : "a pipe or a device"));
  }
  descriptor_ = file.descriptor;
  size_ = file.size;
}

InputFile::~InputFile() {
  native::close(descriptor_);
}

void InputFile::read(std::uint64_t offset, std::span<char> output) const {
  while (!output.empty()) {
    const std::size_t bytesRead = native::readAt(descriptor_, offset, output, name_);
    if (bytesRead == 0) {
      throw InputError(fmt::format("`{}` shrank while it was read", name_),
                       "wait until whatever writes it has finished, then check it again");
    }
    offset += bytesRead;
    output = output.subspan(bytesRead);
  }
}

FileStamp getFileStamp(const fs::path& path) {
  std::error_code statusError, sizeError;
  const fs::file_time_type modified = fs::last_write_time(path, statusError);
  if (statusError) return {};
  return {native::getFileId(path), fs::file_size(path, sizeError),
          static_cast<std::int64_t>(modified.time_since_epoch().count())};
}

StagedFile::StagedFile(fs::path destination) : destination_(std::move(destination)) {
  if (isStandardOutput(destination_)) {
    if (isTerminal(stdout)) {
      throw InputError("`-o -` would write the whole file to the terminal",
                       "name a file, or redirect the output");
    }
    descriptor_ = native::getStandardOutput();
    return;
  }
  destination_ = resolveSymlink(destination_);
  std::error_code statusError;
  if (const fs::file_status existing = fs::status(destination_, statusError);
      fs::exists(existing) && !fs::is_regular_file(existing))
    throw InputError(fmt::format("cannot write `{}`: it is not a regular file", destination_.string()));

  std::random_device random;  // process ids repeat between containers, and WebAssembly has none
  const std::scoped_lock lock(getStagedFileRegistry().mutex);
  do {
    const std::string name = fmt::format(".morphlint-{:08x}{:08x}.tmp", random(), random());
    temporary_ = (destination_.parent_path() / name).string();
    descriptor_ = native::createTemporary(temporary_, destination_);
  } while (descriptor_ == native::kNoDescriptor);
  getStagedFileRegistry().names.insert(temporary_);
}

StagedFile::~StagedFile() {
  if (isStandardOutput(destination_)) return;
  native::close(descriptor_);
  const std::scoped_lock lock(getStagedFileRegistry().mutex);
  std::error_code ignoredError;
  fs::remove(temporary_, ignoredError);
  getStagedFileRegistry().names.erase(temporary_);
}

void StagedFile::write(std::string_view bytes) {
  while (!bytes.empty()) bytes.remove_prefix(native::write(descriptor_, bytes, destination_.string()));
}

void StagedFile::sync() {
  if (!isStandardOutput(destination_)) native::sync(descriptor_, destination_.string());
}

void StagedFile::commit(Overwrite overwrite) {
  if (isStandardOutput(destination_)) return;
  sync();
  std::error_code statusError;
  if (overwrite == Overwrite::No && fs::exists(fs::symlink_status(destination_, statusError))) {
    throw InputError(fmt::format("`{}` exists already", destination_.string()),
                     "choose another name, or add `--force` to replace it");
  }
  const std::scoped_lock lock(getStagedFileRegistry().mutex);  // blocks interrupts: Windows may rename twice
  native::replace(temporary_, destination_);
}

void writeWholeFile(const fs::path& path, std::string_view bytes, Overwrite overwrite) {
  StagedFile file(path);
  file.write(bytes);
  file.commit(overwrite);
}

const FileStore& getDiskFileStore() {
  static const DiskFileStore kDisk;
  return kDisk;
}

std::unique_ptr<const ByteSource> MemoryFileStore::open(const fs::path& path) const {
  const auto file = files_.find(path.lexically_normal());
  if (file == files_.end()) throw InputError(fmt::format("`{}` is not among the files given", path.string()));
  return std::make_unique<MemoryByteSource>(file->second);
}

fs::file_type MemoryFileStore::getFileType(const fs::path& path) const {
  return files_.contains(path.lexically_normal()) ? fs::file_type::regular : fs::file_type::not_found;
}

std::string readText(const FileStore& files, const fs::path& path, std::uint64_t maxBytes) {
  const auto file = files.open(path);
  if (file->size() > maxBytes)
    throw InputError(fmt::format("`{}` is past the limit of {}", path.string(), formatBytes(maxBytes)));
  return file->readRange(0, file->size());
}

}  // namespace morphlint
