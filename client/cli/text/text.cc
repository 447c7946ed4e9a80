#include "client/cli/text/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace wary::cli {
namespace {

// Calls visit(character, its bytes). The character is negative for a byte that is not UTF-8.
template <typename Visit>
void ForEachCharacter(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
    visit(size > 0 ? character : -1, text.substr(0, size > 0 ? size : 1));
    text.remove_prefix(size > 0 ? size : 1);
  }
}

// In a terminal's columns.
std::size_t Width(const std::string& printable) {
  std::size_t width = 0;
  ForEachCharacter(
      printable, [&](int character, std::string_view) { width += utf8proc_charwidth(character); });
  return width;
}

}  // namespace

std::string FormatTable(std::vector<Row> rows) {
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    std::ranges::transform(row, row.begin(), Printable);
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

std::string Printable(const std::string& text) {
  std::string shown;
  ForEachCharacter(text, [&](int character, std::string_view bytes) {
    if (character < 0) {
      absl::StrAppendFormat(&shown, "\\x%02x", static_cast<unsigned char>(bytes[0]));
    } else if (character != '\n' && utf8proc_category(character) == UTF8PROC_CATEGORY_CC) {
      absl::StrAppendFormat(&shown, "\\u%04x", character);
    } else {
      shown += bytes;
    }
  });
  return shown;
}

std::string Fold(const std::string& name) {
  char* const folded = reinterpret_cast<char*>(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())));
  std::string key = folded == nullptr ? "" : folded;
  std::free(folded);
  std::erase_if(key, [](char byte) { return byte == ' ' || byte == '_' || byte == '\n'; });
  return key;
}

std::string Quote(const std::string& text) {
  const std::string start = absl::StrReplaceAll(
      text.substr(0, 60), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}});
  return absl::StrCat("\"", Printable(start), "\"");
}

Row Names(const std::vector<Signal>& signals) {
  Row names;
  for (const Signal& signal : signals) names.push_back(signal.name);
  return names;
}

std::string EnumWords(std::string_view name, int prefix_words) {
  std::size_t start = 0;
  for (int word = 0; word < prefix_words; ++word) start = name.find('_', start) + 1;
  const std::string words(name.substr(start));
  return absl::StrReplaceAll(absl::AsciiStrToLower(words), {{"_", " "}});
}

}  // namespace wary::cli
