#include <array>
#include <nlohmann/json.hpp>
#include <ranges>
#include <span>

#include "cli/commands.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

// A description of the command line, from which the man page and shell completions are generated.

/// A flag, or a positional argument if it has no names.
struct ArgumentDoc {
  std::vector<std::string> names;  // "-o", "--output"
  std::string value;               // "FILE"; empty if it takes none
  std::vector<std::string> choices;
  bool takesPath = false;
  bool repeats = false;
  std::string description;
};

struct CommandDoc {
  std::string name;
  std::string description;
  std::vector<ArgumentDoc> positionals, flags;
  std::vector<std::string> subcommands;  // each has its own CommandDoc, named like "conformance init"

  [[nodiscard]] bool isNested() const { return name.contains(' '); }
};

/// The first is the default command.
using CommandDocs = std::vector<CommandDoc>;

ArgumentDoc describeArgument(const CLI::Option& option) {
  ArgumentDoc argument{.repeats = option.get_expected_max() > 1, .description = option.get_description()};
  for (const std::string& name : option.get_snames()) argument.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) argument.names.push_back("--" + name);
  if (option.get_items_expected_max() <= 0) return argument;

  // CLI11 formats a value's type as "FILE", or "TEXT:{text,json}" where it has choices.
  const std::string type = option.get_type_name();
  const bool isAssignment = type.contains('=');  // like NAME=MIN:MAX
  argument.value = isAssignment ? type : type.substr(0, type.find(':'));
  argument.takesPath = argument.value == "FILE" || argument.value == "PATH";
  if (const std::size_t open = type.find(":{"); open != std::string::npos) {
    std::istringstream choices(type.substr(open + 2, type.find('}') - open - 2));
    for (std::string choice; std::getline(choices, choice, ',');) argument.choices.push_back(choice);
  } else if (argument.value == "RULE") {
    argument.choices = listRuleIds();
  }
  return argument;
}

CommandDocs describeCommands(const CLI::App& app, const std::string& prefix = {}) {
  const auto isVisible = [](const auto* part) { return !part->get_group().empty(); };
  CommandDocs commands;
  for (const CLI::App* command : app.get_subcommands(isVisible)) {
    CommandDoc doc{.name = prefix + command->get_name(), .description = command->get_description()};
    for (const CLI::Option* option : command->get_options(isVisible)) {
      if (option == command->get_help_ptr()) continue;
      (option->get_positional() ? doc.positionals : doc.flags).push_back(describeArgument(*option));
    }
    doc.subcommands = mapToVector(command->get_subcommands(isVisible), &CLI::App::get_name);
    commands.insert(doc.name == "check" ? commands.begin() : commands.end(), doc);
    commands.append_range(describeCommands(*command, doc.name + " "));
  }
  return commands;
}

/// `text` with `escape` before each of the `special` characters.
std::string escapeCharacters(std::string_view text, std::string_view special,
                             std::string_view escape = "\\") {
  std::string escaped;
  for (const char character : text) {
    if (special.contains(character)) escaped += escape;
    escaped += character;
  }
  return escaped;
}

constexpr std::string_view kManIntroduction = R"(.SH NAME
morphlint \- check the morph targets of glTF files
.SH SYNOPSIS
.B morphlint
.RI [ COMMAND "] [" OPTIONS "] " PATH ...
.br
.B morphlint \-\-version
.SH DESCRIPTION
Exporters and optimisers can break morph targets (blend shapes, shape keys)
and still write valid glTF.
.B morphlint
finds such damage in glTF, VRM and FBX files, says what to do about it,
and repairs it where the fix is unambiguous.
With no command, it runs
.BR check .
)";

constexpr std::string_view kManClosing = R"(.SH ENVIRONMENT
.TP
.B NO_COLOR
If it is not empty, output has no colour unless
.B \-\-color always
asks for it.
.SH FILES
.TP
.I morphlint.toml
Settings for the assets in its directory and below.
The nearest one applies, and flags override it.
.TP
.I NAME.morph.toml
The contract of the asset NAME beside it, as
.B lock
writes it.
.SH EXIT STATUS
.TP
.B 0
Passed.
.TP
.B 1
There are findings at or above
.BR \-\-fail\-on .
.TP
.B 2
Could not check: a mistake in usage or configuration, or an unreadable file.
The other files are still checked.
.SH EXAMPLES
.TP
.B morphlint assets/
Check every asset below a directory.
.TP
.B morphlint packed.glb \-\-reference source.glb
See what an optimiser changed.
.TP
.B morphlint assets/ \-\-baseline known.json \-\-update\-baseline
Accept the current findings, so that later runs with this baseline fail only on new ones.
)";

/// Escapes `text` for use at the start of a roff line. Text in backticks is set in bold.
std::string escapeForRoff(std::string_view text) {
  std::string escaped = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  bool bold = false;
  for (const char character : escapeCharacters(text, "-\\")) {
    if (character == '`') bold = !bold;
    escaped += character != '`' ? std::string(1, character) : bold ? "\\fB" : "\\fR";
  }
  return escaped;
}

std::string formatManEntry(const ArgumentDoc& argument) {
  constexpr std::size_t kMaxInlineChoices = 8;
  std::string heading;
  for (const std::string& name : argument.names)
    heading += fmt::format("{}\\fB{}\\fR", heading.empty() ? "" : ", ", escapeForRoff(name));
  if (!argument.value.empty()) {
    const bool listsChoices = !argument.choices.empty() && argument.choices.size() <= kMaxInlineChoices;
    const std::string value =
        listsChoices ? fmt::format("{}", fmt::join(argument.choices, "|")) : argument.value;
    heading += fmt::format("{}\\fI{}\\fR", heading.empty() ? "" : " ", escapeForRoff(value));
  }
  return fmt::format(".TP\n{}\n{}.\n", heading, escapeForRoff(argument.description));
}

/// Flags shared with `defaultCommand` are listed by name, and described only there.
std::string formatManSection(const CommandDoc& command, const CommandDoc& defaultCommand) {
  std::string text =
      fmt::format(".SS morphlint {}{}", command.name, command.flags.empty() ? "" : " [OPTIONS]");
  if (!command.subcommands.empty()) text += fmt::format(" {}", fmt::join(command.subcommands, "|"));
  for (const ArgumentDoc& argument : command.positionals)
    text += " " + argument.value + (argument.repeats ? "..." : "");
  text += fmt::format("\n{}.\n", escapeForRoff(command.description));
  for (const ArgumentDoc& argument : command.positionals) text += formatManEntry(argument);

  std::vector<std::string> shared;
  for (const ArgumentDoc& flag : command.flags) {
    const bool isShared = &command != &defaultCommand &&
                          std::ranges::any_of(defaultCommand.flags, [&](const ArgumentDoc& other) {
                            return other.names == flag.names && other.description == flag.description &&
                                   other.choices == flag.choices;
                          });
    if (isShared) {
      shared.push_back(escapeForRoff(fmt::format("`{}`", flag.names.back())));
    } else {
      text += formatManEntry(flag);
    }
  }
  if (!shared.empty())
    text += fmt::format(".PP\nAs for \\fB{}\\fR:\n{}.\n", defaultCommand.name, fmt::join(shared, ",\n"));
  return text;
}

std::string joinWithSpaces(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words, " "));
}

/// Omits nested commands.
std::string joinCommandNames(std::span<const CommandDoc> commands, std::string_view separator) {
  const CommandDocs topLevel = filterToVector(commands, std::not_fn(&CommandDoc::isNested));
  return fmt::to_string(fmt::join(mapToVector(topLevel, &CommandDoc::name), separator));
}

/// A shell pattern that matches the full names of the nested commands.
std::string formatNestedPattern(const CommandDocs& commands) {
  const auto quoteName = [](const CommandDoc& command) { return "'" + command.name + "'"; };
  const CommandDocs nested = filterToVector(commands, std::mem_fn(&CommandDoc::isNested));
  return fmt::to_string(fmt::join(mapToVector(nested, quoteName), "|"));
}

std::string formatBashCandidates(const ArgumentDoc& argument) {
  if (!argument.choices.empty()) return fmt::format("words='{}'", joinWithSpaces(argument.choices));
  return argument.takesPath ? "paths=1" : ":";
}

std::string formatBashCases(const CommandDoc& command) {
  std::string cases;
  std::vector<std::string> names = {"--help"};
  for (const ArgumentDoc& flag : command.flags) {
    names.append_range(flag.names);
    if (flag.value.empty()) continue;
    for (const std::string& name : flag.names)
      cases += fmt::format("    '{}/{} '*) {} ;;\n", command.name, name, formatBashCandidates(flag));
  }
  cases += fmt::format("    '{}/'*' flag') words='{}' ;;\n", command.name, joinWithSpaces(names));
  if (!command.subcommands.empty())
    cases += fmt::format("    '{}/'*) words='{}' ;;\n", command.name, joinWithSpaces(command.subcommands));
  if (command.positionals.empty()) return cases;
  return cases +
         fmt::format("    '{}/'*) {} ;;\n", command.name, formatBashCandidates(command.positionals.front()));
}

std::string escapeForZsh(std::string_view text) {
  return fmt::format("'{}'", escapeCharacters(text, "'", "'\\'"));
}

std::string formatZshValue(const ArgumentDoc& argument) {
  const std::string action = !argument.choices.empty() ? fmt::format("({})", joinWithSpaces(argument.choices))
                             : argument.takesPath      ? "_files"
                                                       : " ";
  return fmt::format(":{}:{}", escapeCharacters(argument.value, ":"), action);
}

std::string formatZshCase(const CommandDoc& command) {
  std::vector<std::string> specs = {escapeForZsh("--help[Show help]")};
  for (const ArgumentDoc& flag : command.flags) {
    for (const std::string& name : flag.names) {
      const bool takesEquals = !flag.value.empty() && name.starts_with("--");
      specs.push_back(escapeForZsh(fmt::format(
          "{}{}{}[{}]{}", flag.repeats ? "*" : "", name, takesEquals ? "=" : "",
          escapeCharacters(flag.description, "[]\\"), flag.value.empty() ? "" : formatZshValue(flag))));
    }
  }
  for (const ArgumentDoc& argument : command.positionals)
    specs.push_back(escapeForZsh((argument.repeats ? "*" : "") + formatZshValue(argument)));
  if (!command.subcommands.empty())
    specs.push_back(escapeForZsh(formatZshValue({.value = "command", .choices = command.subcommands})));
  return fmt::format("  '{}') _arguments \\\n    {} ;;\n", command.name, fmt::join(specs, " \\\n    "));
}

std::string escapeForFish(std::string_view text) {
  return fmt::format("'{}'", escapeCharacters(text, "'\\"));
}

std::string formatFishValue(const ArgumentDoc& argument) {
  if (!argument.choices.empty()) return " -f -a " + escapeForFish(joinWithSpaces(argument.choices));
  return argument.takesPath ? " -F" : " -f";
}

std::string formatFishLines(const CommandDoc& command, const std::string& condition) {
  const std::string start = "complete -c morphlint -n " + escapeForFish(condition);
  std::string lines;
  for (const ArgumentDoc& flag : command.flags) {
    lines += start;
    for (const std::string& name : flag.names)
      lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    lines += fmt::format("{} -d {}\n", flag.value.empty() ? "" : " -r" + formatFishValue(flag),
                         escapeForFish(flag.description));
  }
  if (!command.positionals.empty() && !command.positionals.front().takesPath)
    lines += start + formatFishValue(command.positionals.front()) + "\n";
  return lines;
}

std::string generateManPage(const CommandDocs& commands) {
  // It has no date, so that a build can be reproduced.
  std::string page =
      ".\\\" -*- coding: UTF-8 -*-\n"
      ".TH MORPHLINT 1 \"\" \"morphlint " MORPHLINT_VERSION "\" \"User Commands\"\n.nh\n.ad l\n";
  page += kManIntroduction;
  page += ".SH COMMANDS\n";
  for (const CommandDoc& command : commands) page += formatManSection(command, commands.front());
  page += ".SH RULES\n\\fBmorphlint explain\\fR \\fIRULE\\fR says more about each.\n";
  for (const Rule* rule : getRules()) {
    page += fmt::format(".TP\n\\fB{}\\fR ({})\n{}.\n", escapeForRoff(rule->id),
                        getSeverityName(rule->severity), escapeForRoff(rule->summary));
  }
  return page += kManClosing;
}

std::string generateBashCompletions(const CommandDocs& commands) {
  std::string cases;
  for (const CommandDoc& command : commands) cases += formatBashCases(command);
  return fmt::format(R"sh(# shellcheck shell=bash
_morphlint() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command={first} kind=value words='' paths=''
  # Bash splits --flag=value into three words.
  [[ $before == = ]] && before=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=''
  [[ $word == -* ]] && kind=flag
  case ${{COMP_WORDS[1]}} in {alternatives}) ((COMP_CWORD > 1)) && command=${{COMP_WORDS[1]}} ;; esac
  case "$command ${{COMP_WORDS[2]:-}}" in {nested}) ((COMP_CWORD > 2)) && command+=" ${{COMP_WORDS[2]}}" ;; esac
  case "$command/$before $kind" in
{cases}  esac
  ((COMP_CWORD == 1)) && words+=' {names} --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word"; [[ $paths ]] && compgen -f -- "$word")
}}
complete -o filenames -F _morphlint morphlint
)sh",
                     fmt::arg("first", commands.front().name),
                     fmt::arg("alternatives", joinCommandNames(commands, "|")), fmt::arg("cases", cases),
                     fmt::arg("nested", formatNestedPattern(commands)),
                     fmt::arg("names", joinCommandNames(commands, " ")));
}

std::string generateZshCompletions(const CommandDocs& commands) {
  std::string described, cases;
  for (const CommandDoc& command : commands) {
    if (!command.isNested())
      described += fmt::format("  {}\n", escapeForZsh(command.name + ":" + command.description));
    cases += formatZshCase(command);
  }
  return fmt::format(R"sh(#compdef morphlint
local chosen={first}
local -a described=(
{described})
if ((CURRENT == 2)); then
  _describe command described
elif [[ $words[2] == ({alternatives}) ]]; then
  chosen=$words[2]
  shift words
  ((CURRENT--))
fi
if ((CURRENT > 2)) && [[ "$chosen $words[2]" == ({nested}) ]]; then
  chosen+=" $words[2]"
  shift words
  ((CURRENT--))
fi
case $chosen in
{cases}esac
)sh",
                     fmt::arg("first", commands.front().name), fmt::arg("described", described),
                     fmt::arg("nested", formatNestedPattern(commands)), fmt::arg("cases", cases),
                     fmt::arg("alternatives", joinCommandNames(commands, "|")));
}

std::string generateFishCompletions(const CommandDocs& commands) {
  const std::string noOtherCommand =
      "not __fish_seen_subcommand_from " + joinCommandNames(std::span(commands).subspan(1), " ");
  std::string lines =
      "complete -c morphlint -l help -d 'Show help'\n"
      "complete -c morphlint -n __fish_use_subcommand -l version -d 'Show the version'\n";
  for (const CommandDoc& command : commands) {
    const std::size_t space = command.name.find(' ');
    const std::string word = command.name.substr(space + 1);
    std::string offer = "__fish_use_subcommand", condition = "__fish_seen_subcommand_from " + word;
    if (command.isNested()) {
      const CommandDoc& parent =
          *std::ranges::find(commands, command.name.substr(0, space), &CommandDoc::name);
      const std::string hasParent = "__fish_seen_subcommand_from " + parent.name;
      offer = escapeForFish(fmt::format("{}; and not __fish_seen_subcommand_from {}", hasParent,
                                        joinWithSpaces(parent.subcommands))) +
              " -f";
      condition += "; and " + hasParent;
    }
    lines += fmt::format("complete -c morphlint -n {} -a {} -d {}\n", offer, word,
                         escapeForFish(command.description));
    lines += formatFishLines(command, &command == &commands.front() ? noOtherCommand : condition);
  }
  return lines;
}

// The rules' documentation in each of its forms.

struct RuleSection {
  const char* key;
  std::string_view title;
  std::string_view Rule::* text;
};

constexpr auto kRuleSections =
    std::to_array<RuleSection>({{"harm", "What goes wrong", &Rule::impact},
                                {"evidence", "What is measured", &Rule::detection},
                                {"silent", "When it stays silent", &Rule::limitations},
                                {"remedy", "What to do", &Rule::remedy}});

std::string formatRuleTable(const TextStyle& style) {
  std::size_t width = 0;
  for (const Rule* rule : getRules()) width = std::max(width, rule->id.size());
  std::string text;
  for (const Rule* rule : getRules()) {
    text += fmt::format(
        "{}  {}  {}\n", style.formatBold(fmt::format("{:{}}", rule->id, width)),
        style.formatSeverity(rule->severity, fmt::format("{:7}", getSeverityName(rule->severity))),
        style.wrap(rule->summary, width + 11, width + 11));
  }
  return text + "\n`morphlint explain RULE` says more about one.\n";
}

std::string formatRuleExplanation(const Rule& rule, const TextStyle& style) {
  std::string text = fmt::format("{} ({})\n{}.\n", style.formatBold(rule.id),
                                 style.formatSeverity(rule.severity, getSeverityName(rule.severity)),
                                 style.wrap(rule.summary, 0, 0));
  for (const RuleSection& section : kRuleSections) {
    text +=
        fmt::format("\n{}\n  {}\n", style.formatBold(section.title), style.wrap(rule.*section.text, 2, 2));
  }
  return text;
}

/// The page docs/rules.md.
std::string formatRulesMarkdown() {
  std::string text =
      "# Rules\n\n<!-- Made by `morphlint rules --format markdown`. Edit the rule's source, not this page. "
      "-->\n\n"
      "An error means that the asset is damaged, a warning that it will probably look wrong, and info is\n"
      "advice. The table gives the usual severity. It drops to a warning where intent and damage look the\n"
      "same, and to info where nobody would see the effect.\n\n"
      "From one file, morphlint decides by comparing fault hypotheses. It measures each target's pose:\n"
      "how edges stretch, triangles fold, seams open and stored normals agree. It tries each correction,\n"
      "such as subtracting the base, shifting the rows or changing the units, and measures again. Weights\n"
      "that were fitted on damaged and sound assets convert these features into each hypothesis's margin\n"
      "over \"sound\". Other targets with the same fault widen it, and a name such as `grow` narrows it a\n"
      "little. The widest margin over zero wins. It is an error only where no sound asset came near it,\n"
      "and only then does `fix` apply the correction. Normal and tangent deltas get the cause that leaves\n"
      "the smallest angular error.\n\n"
      "| Rule | Severity | Finds |\n|---|---|---|\n";
  for (const Rule* rule : getRules())
    text += fmt::format("| [`{0}`](#{0}) | {1} | {2} |\n", rule->id, getSeverityName(rule->severity),
                        rule->summary);
  for (const Rule* rule : getRules()) {
    text += fmt::format("\n## {}\n\n{}.\n\n", rule->id, rule->summary);
    for (const RuleSection& section : kRuleSections)
      text += fmt::format("- **{}.** {}\n", section.title, rule->*section.text);
  }
  return text;
}

std::string formatRulesJson() {
  nlohmann::ordered_json list;
  for (const Rule* rule : getRules()) {
    nlohmann::ordered_json entry = {
        {"id", rule->id}, {"severity", getSeverityName(rule->severity)}, {"summary", rule->summary}};
    for (const RuleSection& section : kRuleSections) entry[section.key] = rule->*section.text;
    list.push_back(std::move(entry));
  }
  return nlohmann::ordered_json{{"version", 1}, {"rules", list}}.dump(2) + '\n';
}

struct DocumentationRequest {
  std::string rule, shell, format = "text", color = "auto";
};

}  // namespace

void addDocumentationCommands(CLI::App& app, ExitStatus& /*status*/) {
  const auto request = std::make_shared<DocumentationRequest>();

  CLI::App& rules = *app.add_subcommand("rules", "List the rules");
  rules.add_option("--format", request->format, "The output format")
      ->check(CLI::IsMember({"text", "json", "markdown"}));
  addColorFlag(rules, request->color);
  rules.callback([request] {
    print(request->format == "json"       ? formatRulesJson()
          : request->format == "markdown" ? formatRulesMarkdown()
                                          : formatRuleTable(resolveTextStyle(request->color)));
  });

  CLI::App& explain = *app.add_subcommand("explain", "Say what one rule finds, and what to do about it");
  addOption(explain, "rule", "RULE", request->rule, "The rule's id")->required();
  addColorFlag(explain, request->color);
  explain.callback([request] {
    print(formatRuleExplanation(requireRuleById(request->rule), resolveTextStyle(request->color)));
  });

  // An empty group hides these two commands from the help.
  app.add_subcommand("man-page", "Print the man page")->group("")->callback([&app] {
    print(generateManPage(describeCommands(app)));
  });

  CLI::App& completions = *app.add_subcommand("completions", "Print a shell's completion script")->group("");
  completions.add_option("shell", request->shell, "The shell")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  completions.callback([&app, request] {
    const auto generateCompletions = request->shell == "bash"  ? generateBashCompletions
                                     : request->shell == "zsh" ? generateZshCompletions
                                                               : generateFishCompletions;
    print(generateCompletions(describeCommands(app)));
  });
}

}  // namespace morphlint
