// Windows 10 of 2019 or later, where the program's manifest makes all narrow text UTF-8.
#ifdef _WIN32

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <fmt/format.h>
#include <io.h>
#include <windows.h>
#include <winternl.h>

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/native.hpp"
#include "base/simd.hpp"
#include "base/system.hpp"

namespace morphlint {
namespace {

constexpr DWORD kPermissiveSharingMode = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::size_t kMaxTransferBytes = 1 << 24;  // network drives reject much larger transfers
/// Virus scanners and sync clients briefly lock new files, so sharing violations are retried for 0.5 s.
constexpr int kMaxAttempts = 10;
constexpr DWORD kRetryDelayMilliseconds = 50;

// Only the low 32 bits of a handle are significant, also in a 64-bit process.
HANDLE getHandle(native::Descriptor file) {
  return LongToHandle(file);
}

HANDLE getHandle(std::FILE* stream) {
  return GetStdHandle(stream == stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
}

bool isSharingViolation(DWORD code) {
  return code == ERROR_SHARING_VIOLATION || code == ERROR_LOCK_VIOLATION || code == ERROR_USER_MAPPED_FILE;
}

InputError makeSystemError(std::string_view action, std::string_view name, DWORD code = GetLastError()) {
  if (isSharingViolation(code)) {
    return InputError(fmt::format("cannot {} `{}`: another program holds it open", action, name),
                      "close it there, or wait until that program has finished with it");
  }
  std::string reason = std::system_category().message(static_cast<int>(code));
  reason.erase(reason.find_last_not_of(". \r\n") + 1);
  return InputError(fmt::format("cannot {} `{}`: {}", action, name, reason));
}

/// Retries `attempt` on sharing violations. Returns the last error code, or zero on success.
template <typename Attempt>
DWORD runWithRetry(const Attempt& attempt) {
  for (int attemptCount = 1; !attempt(); ++attemptCount) {
    if (const DWORD code = GetLastError(); !isSharingViolation(code) || attemptCount == kMaxAttempts)
      return code;
    Sleep(kRetryDelayMilliseconds);
  }
  return 0;
}

/// Also opens directories.
HANDLE openExisting(const std::filesystem::path& path, DWORD access) {
  return CreateFileW(path.c_str(), access, kPermissiveSharingMode, nullptr, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

DWORD moveFile(const std::filesystem::path& from, const std::filesystem::path& to, DWORD flags = 0) {
  return runWithRetry(
      [&] { return MoveFileExW(from.c_str(), to.c_str(), flags | MOVEFILE_WRITE_THROUGH) != 0; });
}

/// The manifest lifts the limit of 260 characters only where an administrator has allowed it. This sets the
/// flag that both would set, as Go's runtime does for every program.
void enableLongPaths() {
  constexpr BYTE kIsLongPathAwareProcess = 0x80;
  constexpr std::size_t kFlagsOffset = 3;
  reinterpret_cast<BYTE*>(NtCurrentTeb()->ProcessEnvironmentBlock)[kFlagsOffset] |= kIsLongPathAwareProcess;
}

/// The console outlives the process, so its code page is restored.
void restoreCodePage() {
  static const UINT original = GetConsoleOutputCP();
  SetConsoleOutputCP(original);
}

}  // namespace

namespace native {

OpenFile openToRead(const std::filesystem::path& path) {
  HANDLE handle = INVALID_HANDLE_VALUE;
  const DWORD code =
      runWithRetry([&] { return (handle = openExisting(path, GENERIC_READ)) != INVALID_HANDLE_VALUE; });
  if (code != 0) throw makeSystemError("open", path.string(), code);
  OpenFile file{HandleToLong(handle)};
  BY_HANDLE_FILE_INFORMATION status = {};
  if (GetFileType(handle) != FILE_TYPE_DISK || GetFileInformationByHandle(handle, &status) == 0) return file;
  const bool isDirectory = (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  file.type = isDirectory ? std::filesystem::file_type::directory : std::filesystem::file_type::regular;
  file.size = std::uint64_t{status.nFileSizeHigh} << 32 | status.nFileSizeLow;
  return file;
}

Descriptor createTemporary(const std::filesystem::path& path, const std::filesystem::path& destination) {
  const DWORD attributes = GetFileAttributesW(destination.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0) {
    throw InputError(fmt::format("cannot write `{}`: it is read-only", destination.string()),
                     "check it out in your version control, or clear Read-only in its properties");
  }
  HANDLE handle = CreateFileW(path.c_str(), GENERIC_WRITE, kPermissiveSharingMode, nullptr, CREATE_NEW,
                              FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle != INVALID_HANDLE_VALUE) return HandleToLong(handle);
  const DWORD code = GetLastError();
  if (code == ERROR_FILE_EXISTS) return kNoDescriptor;
  throw makeSystemError("write", destination.string(), code);
}

Descriptor getStandardOutput() {
  return HandleToLong(getHandle(stdout));
}

std::size_t readAt(Descriptor file, std::uint64_t offset, std::span<char> output, std::string_view name) {
  OVERLAPPED overlapped = {};
  overlapped.Offset = static_cast<DWORD>(offset);
  overlapped.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD bytesRead = 0;
  const auto requested = static_cast<DWORD>(std::min(output.size(), kMaxTransferBytes));
  if (ReadFile(getHandle(file), output.data(), requested, &bytesRead, &overlapped) == 0 &&
      GetLastError() != ERROR_HANDLE_EOF)
    throw makeSystemError("read", name);
  return bytesRead;
}

std::size_t write(Descriptor file, std::string_view bytes, std::string_view name) {
  DWORD written = 0;
  const auto requested = static_cast<DWORD>(std::min(bytes.size(), kMaxTransferBytes));
  if (WriteFile(getHandle(file), bytes.data(), requested, &written, nullptr) == 0)
    throw makeSystemError("write", name);
  return written;
}

void sync(Descriptor file, std::string_view name) {
  if (FlushFileBuffers(getHandle(file)) == 0) throw makeSystemError("write", name);
}

void close(Descriptor file) {
  CloseHandle(getHandle(file));
}

void replace(const std::filesystem::path& from, const std::filesystem::path& to) {
  DWORD code = moveFile(from, to, MOVEFILE_REPLACE_EXISTING);
  if (code == ERROR_ACCESS_DENIED) {
    // An open file cannot be replaced, but it can be renamed if its readers set FILE_SHARE_DELETE.
    const auto backup = std::filesystem::path(from).replace_extension(".old");
    if (code = moveFile(to, backup); code == 0) {
      if (code = moveFile(from, to); code == 0) {
        DeleteFileW(backup.c_str());
      } else if (moveFile(backup, to) != 0) {
        throw InputError(
            fmt::format("cannot write `{}`, and the original is now `{}`", to.string(), backup.string()),
            "rename it back");
      }
    }
  }
  if (code != 0) throw makeSystemError("write", to.string(), code);
}

std::uint64_t getFileId(const std::filesystem::path& path) {
  HANDLE handle = openExisting(path, FILE_READ_ATTRIBUTES);
  if (handle == INVALID_HANDLE_VALUE) return 0;
  BY_HANDLE_FILE_INFORMATION status = {};
  GetFileInformationByHandle(handle, &status);
  CloseHandle(handle);
  return std::uint64_t{status.nFileIndexHigh} << 32 | status.nFileIndexLow;
}

}  // namespace native

bool isTerminal(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(getHandle(stream), &mode) != 0 &&
         SetConsoleMode(getHandle(stream),
                        mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::size_t getTerminalWidth(std::FILE* stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (GetConsoleScreenBufferInfo(getHandle(stream), &screen) == 0) return 0;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

std::size_t countAvailableCores() {
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void configureAllocator() {}

void prefetchPages(void*, std::size_t) {}

void configureStandardStreams() {
  enableLongPaths();
  // Outputs are the same bytes as on other systems, and one may be a GLB.
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  std::setvbuf(stdout, nullptr, _IOFBF, 1 << 16);  // a console must get the bytes of a character together
  restoreCodePage();
  std::atexit(restoreCodePage);
  SetConsoleOutputCP(CP_UTF8);
}

void installInterruptHandler() {
  SetConsoleCtrlHandler(
      [](DWORD) -> BOOL {
        native::discardStagedFiles();
        restoreCodePage();
        return FALSE;  // so that the default handler ends the process
      },
      TRUE);
}

}  // namespace morphlint

#endif
