#include "workloads/ptx/lexer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

namespace bench_sched::ptx {
namespace {

bool is_name_character(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$'; }

}  // namespace

Token Lexer::next() {
  skip_blanks();
  const size_t start = position_;
  const Token::Kind kind = scan();
  // The end of the text belongs to the last line that has anything on it.
  const int line = kind == Token::Kind::End ? token_.line : line_;
  return std::exchange(token_, {kind, text_.substr(start, position_ - start), line});
}

void Lexer::skip_blanks() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (absl::ascii_isspace(c)) {
      line_ += c == '\n';
      ++position_;
    } else if (c == '/' && at(position_ + 1) == '/') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (c == '/' && at(position_ + 1) == '*') {
      const size_t end = text_.find("*/", position_ + 2);
      if (end == string_view::npos) return;
      line_ += std::count(text_.begin() + position_, text_.begin() + end, '\n');
      position_ = end + 2;
    } else {
      return;
    }
  }
}

void Lexer::skip_name() {
  while (is_name_character(at(position_))) ++position_;
}

Token::Kind Lexer::scan() {
  using enum Token::Kind;
  if (position_ == text_.size()) return End;
  const size_t start = position_;
  const char c = text_[position_++];

  if (absl::ascii_isdigit(c)) {
    skip_name();
    if (at(position_) == '.') {
      ++position_;
      skip_name();
    }
    const bool hexadecimal = c == '0' && absl::ascii_isalpha(at(start + 1));
    if (!hexadecimal && absl::ascii_tolower(text_[position_ - 1]) == 'e' &&
        (at(position_) == '-' || at(position_) == '+')) {
      ++position_;
      skip_name();
    }
    return Number;
  }
  if (is_name_character(c) || (c == '%' && is_name_character(at(position_)))) {
    skip_name();
    return Word;
  }
  if (c == '.' && is_name_character(at(position_))) {
    skip_name();
    while (at(position_) == ':' && at(position_ + 1) == ':') {  // As in .shared::cta.
      position_ += 2;
      skip_name();
    }
    return Directive;
  }
  if (c == '"') {
    while (position_ < text_.size() && text_[position_] != '\n') {
      const char inside = text_[position_++];
      if (inside == '"') return String;
      if (inside == '\\' && (at(position_) == '"' || at(position_) == '\\')) ++position_;
    }
    return Invalid;
  }
  if (c == '/' && at(position_) == '*') {
    position_ = text_.size();
    return Invalid;
  }
  if ((c == '<' || c == '>') && at(position_) == c) ++position_;
  return absl::StrContains("{}[]()<>,;:@!|&^~+-*/%=", c) ? Punctuation : Invalid;
}

}  // namespace bench_sched::ptx
