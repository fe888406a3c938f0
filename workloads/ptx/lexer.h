// Splits PTX into tokens.
#pragma once

#include <cstdint>

#include "support/status.h"

namespace bench_sched::ptx {

struct Token {
  enum class Kind : uint8_t {
    End,
    Word,       // A name or an opcode, up to its first dot.
    Directive,  // A dot and what follows it: a directive, a modifier or a component.
    Number,
    String,       // With its quotes.
    Punctuation,  // One character, "<<" or ">>".
    Invalid,      // A character that PTX does not use, or a string or comment without an end.
  };
  Kind kind = Kind::End;
  string_view text;
  int line = 0;
};

class Lexer {
 public:
  explicit Lexer(string_view text) : text_(text) { next(); }

  const Token& peek() const { return token_; }
  Token next();

 private:
  Token::Kind scan();
  void skip_blanks();
  void skip_name();
  char at(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }

  string_view text_;
  size_t position_ = 0;
  int line_ = 1;
  Token token_{.line = 1};
};

}  // namespace bench_sched::ptx
