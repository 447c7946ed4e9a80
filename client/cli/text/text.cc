#include "client/cli/text/text.h"

#include <utf8proc.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace wary::cli {
namespace {

// In a terminal's columns.
std::size_t Width(const std::string& text) {
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  std::size_t width = 0;
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes + at, std::ssize(text) - at, &character);
    width += size > 0 ? utf8proc_charwidth(character) : 1;
    at += std::max<utf8proc_ssize_t>(size, 1);
  }
  return width;
}

}  // namespace

std::string FormatTable(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line.append(row[i]).append(widths[i] - Width(row[i]) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    text += line + '\n';
  }
  return text;
}

// Adding zero turns −0 into 0.
std::string FormatNumber(double value) { return absl::StrFormat("%.7g", value + 0.0); }

std::string Quote(const std::string& text) {
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, 60)), "\"");
}

Row Names(const std::vector<Signal>& signals) {
  Row names;
  for (const Signal& signal : signals) names.push_back(signal.name);
  return names;
}

std::string EnumWords(const std::string& name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name.substr(name.find('_') + 1)), {{"_", " "}});
}

}  // namespace wary::cli
