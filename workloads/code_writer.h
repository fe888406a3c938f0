// Writes a file of finished code again, with its kernels' instructions in other orders. A writer
// has the last word on waits: it may add to ours what only its vendor's rules require. So what is
// simulated and checked is the code that it reads back from its own output.
#pragma once

#include <absl/types/span.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

enum class CodeForm : uint8_t { Assembly, Cubin, Sass };

// Both have the same blocks, and their instructions have the lines of the input.
struct ReorderedCode {
  const Kernel* allocated = nullptr;  // In the vendor's order and with its waits, after pin().
  // In the new order, with our waits and nops. Null for a kernel that stays as it is.
  const Program* program = nullptr;
  const Target* target = nullptr;
};

struct WrittenCode {
  std::string bytes;
  // One for each kernel that was given, imported anew from what was written. An instruction has the
  // line of the input that it came from. That of a nop or a wait does not matter.
  std::vector<Kernel> kernels;
  std::map<int, int> edited_lines;  // In edited kernels, the listing's line for the input's.
};

// In Kernel::assumed, if pin() lets nothing of a kernel change.
inline constexpr char kOrderFixed[] = "order=fixed";

// Quickly gives a program about the control bits that it would have once written. The result is
// good only for timing. Blocks that are empty stay so, and cost nothing. It may fail().
using Rehearsal = std::function<void(Program&)>;

// It must be thread-safe. Its functions may fail().
class CodeWriter {
 public:
  virtual ~CodeWriter() = default;

  // Makes a scheduling barrier of each instruction that must stay where it is.
  virtual void pin(Kernel& allocated) const = 0;

  // How many priorities a program may give its waves with added instructions. If 0, it may add
  // none, and the writer need not keep a wait that is earlier than necessary.
  virtual int priorities() const { return 0; }

  // For one thread, and for programs of `allocated`. Null if writing changes their time little.
  virtual Rehearsal rehearsal(const Kernel& /*allocated*/, const Target&) const { return nullptr; }

  // The whole file, in which all other kernels are unchanged. Without a form only the kernels are
  // wanted, and they must be the same as with one.
  virtual WrittenCode write(absl::Span<const ReorderedCode> kernels,
                            std::optional<CodeForm> form) const = 0;

  // The same, but the orders and the waits are those of a listing that a user has edited.
  virtual WrittenCode write_edited(absl::Span<const ReorderedCode> /*kernels*/,
                                   const std::string& listing, CodeForm /*form*/) const {
    fail_at({listing}, "a listing can be written only into a cubin");
  }
};

// Null if the file is of no kind that can be written.
absl::StatusOr<std::shared_ptr<const CodeWriter>> make_code_writer(
    const std::filesystem::path& file);

}  // namespace bench_sched
