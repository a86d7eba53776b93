#include "cli/commands.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/system.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxTextColumns = 110, kProgressBarWidth = 24;
constexpr std::chrono::milliseconds kFirstDrawDelay(300), kRedrawInterval(80);

std::string_view getEnvironmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool supportsAnsiEscapes(std::FILE* stream) {
  return isTerminal(stream) && getEnvironmentValue("TERM") != "dumb";
}

/// Returns `errno`, or 0 on success.
int writeToStream(std::FILE* stream, std::string_view text) {
  const bool isWritten = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  return isWritten && std::fflush(stream) == 0 ? 0 : errno;
}

InputError createOutputError(int code) {
  return InputError("cannot write the output: " + std::generic_category().message(code));
}

}  // namespace

void print(std::string_view text) {
  printWorkflowCommands(escapeWorkflowCommands(text));
}

void printWorkflowCommands(std::string_view text) {
  const int code = writeToStream(stdout, text);
  if (code == EPIPE) throw BrokenPipeError();
  if (code != 0) throw createOutputError(code);
}

void printStatus(std::string_view text, const std::filesystem::path& output) {
  const int code = writeToStream(isStandardOutput(output) ? stderr : stdout, escapeWorkflowCommands(text));
  if (code != 0 && code != EPIPE && code != EBADF) throw createOutputError(code);
}

void printNote(std::string_view text, std::string_view label) {
  if (!text.empty())
    writeToStream(stderr, escapeBracketCommands(fmt::format("{}: {}\n", label, escapeForTerminal(text))));
}

void printError(const InputError& error) {
  std::string text = fmt::format("error: {}\n", escapeForTerminal(error.what()));
  if (!error.pointer().empty()) text += fmt::format("  --> {}\n", escapeForTerminal(error.pointer()));
  if (!error.help().empty()) text += fmt::format("  help: {}\n", escapeForTerminal(error.help()));
  writeToStream(stderr, escapeBracketCommands(std::move(text)));
}

TextStyle resolveTextStyle(const std::string& colorMode) {
  const bool automatic =
      colorMode != "never" && supportsAnsiEscapes(stdout) && getEnvironmentValue("NO_COLOR").empty();
  return {.color = colorMode == "always" || automatic,
          .columns = std::min(getTerminalWidth(stdout), kMaxTextColumns)};
}

ProgressBar::ProgressBar()
    : enabled_(supportsAnsiEscapes(stderr)), nextDraw_(std::chrono::steady_clock::now() + kFirstDrawDelay) {}

void ProgressBar::update(std::size_t done, std::size_t total, std::string_view unit) {
  if (!enabled_ || total == 0) return;
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < nextDraw_) return;
  nextDraw_ = now + kRedrawInterval;
  const std::size_t filled = std::min(done, total) * kProgressBarWidth / total;
  writeToStream(
      stderr, fmt::format("\r\x1b[K[{:#<{}}{:-<{}}] {} of {} {}", "", filled, "", kProgressBarWidth - filled,
                          formatInteger(done), formatInteger(total), unit));
  visible_ = true;
}

void ProgressBar::clear() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(visible_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace morphlint
