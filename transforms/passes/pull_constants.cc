// Caps the constants that are pushed into a wave's payload, so that dispatch does not limit a short
// pixel shader, and loads the rest. docs/intel.md has the rule.
#include "transforms/passes/pull_constants.h"

#include <algorithm>

#include "support/math.h"
#include "targets/payload.h"
#include "transforms/passes/pass.h"
#include "transforms/push_constants.h"

namespace bench_sched {
namespace {

using absl::StrCat;

// IGC's own model of a wave of 16 lanes, in cycles and registers. It is the same for every target.
constexpr int64_t kAluLatency = 2;
constexpr int64_t kSendLatency = 190;
constexpr int64_t kSampleCycles = 4;
constexpr int64_t kAluPerCycle = 4;
constexpr int64_t kWriteCycles = 8;
constexpr int64_t kHeaderRegisters = 3;
constexpr int64_t kModeRegisters = 4;

constexpr int64_t kLocationWords = 4;

// Casts, moves and atomics do not count, nor does what IGC has as a call or an intrinsic.
bool counts_as_alu(const Instruction& inst) {
  switch (inst.opcode) {
    case Opcode::Mov:
    case Opcode::Copy:
    case Opcode::ConvertDouble: return false;
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Fence: return true;
    default: break;
  }
  constexpr ClassSet kArithmetic = class_bit(TimingClass::Int) | class_bit(TimingClass::IMad) |
                                   class_bit(TimingClass::Float) | class_bit(TimingClass::Half) |
                                   class_bit(TimingClass::Double) |
                                   class_bit(TimingClass::DoubleFma);
  return inst.effect() == Effect::Terminator ||
         (kArithmetic & class_bit(info(inst.opcode).timing)) != 0;
}

// Returns why the kernel is not a short pixel shader, or "" if it is one.
std::string why_not_short(const Kernel& kernel, int64_t too_many) {
  if (kernel.stage != Stage::Fragment) return "it is not a pixel shader";
  if (kernel.blocks.size() > 1) return StrCat("it has ", kernel.blocks.size(), " blocks");
  const auto size = std::ssize(kernel[kEntry].instructions);
  return size < too_many ? "" : StrCat("it has ", size, " instructions, not under ", too_many);
}

// Returns how many registers of constants may be pushed, and explains the number in `reason`.
int64_t choose_threshold(const Kernel& kernel, const Target& target, const Options& options,
                         std::string& reason) {
  if (options["threshold"] >= 0) {
    reason = "the option sets it";
    return options["threshold"];
  }
  if (const std::string why = why_not_short(kernel, options["instructions"]); !why.empty()) {
    reason = StrCat(why, ", so it gets the target's usual number");
    return target.dispatch.usual_pushed;
  }
  const PixelShaderCounts counts = count_pixel_shader(kernel);
  const auto [allowed, payload, threshold] =
      pull_threshold(counts, target.wave_slots, options["cap"]);
  reason = StrCat(pluralize(counts.alu, "ALU instruction"), ", ", pluralize(counts.sends, "sample"),
                  " and ", pluralize(counts.render_target_writes, "write"), " allow a payload of ",
                  allowed, ", the cap is ", options["cap"], ", and the header and inputs take ",
                  payload);
  return threshold;
}

std::vector<PassNote> pull_constants(Kernel& kernel, const Target& target, const Options& options) {
  const auto declined = [](const std::string& why) {
    return std::vector<PassNote>{{.text = StrCat("left the constants alone: ", why)}};
  };
  if (target.dispatch.register_bytes == 0) {
    return declined(StrCat("the waves of ", target.name, " start without a payload"));
  }
  if (kernel.allocated_registers) return declined("the code is finished");
  if (kernel.inputs.pushed_bytes) return declined("which are pushed has been decided already");

  std::string reason;
  const int64_t threshold = std::min<int64_t>(choose_threshold(kernel, target, options, reason),
                                              target.dispatch.max_pushed);
  const PushPolicy spending =
      options.text("spend") == "gather" ? PushPolicy::Gather : PushPolicy::Block;
  const PushedConstants pushed = push_into_payload(kernel, target, threshold, spending);
  if (pushed.pushed_words + pushed.pulled_words == 0) {
    kernel.inputs.pushed_bytes.reset();
    return declined("it reads none");
  }
  const std::string pulled =
      pushed.loads == 0 ? "none"
                        : StrCat(pushed.pulled_words, " by ", pluralize(pushed.loads, "load"));
  return {{.text = StrCat("the threshold is ", pluralize(threshold, "register"), ": ", reason)},
          {.changed = true,
           .text = StrCat("pushed ", pluralize(pushed.pushed_words, "constant"), " in ",
                          pluralize(pushed.registers, "register"), " and pulled ", pulled,
                          "; the payload is ",
                          pluralize(payload_registers(target, kernel), "register"))}};
}

}  // namespace

PixelShaderCounts count_pixel_shader(const Kernel& kernel) {
  PixelShaderCounts counts{.interpolation_modes = kernel.inputs.interpolation_modes};
  for (const Instruction& inst : kernel.instructions) {
    counts.alu += counts_as_alu(inst);
    counts.sends += inst.opcode == Opcode::Sample || inst.opcode == Opcode::ImageLoad;
    counts.render_target_writes += inst.opcode == Opcode::Export;
    if (info(inst.opcode).timing != TimingClass::Interpolate || inst.semantics.valid()) continue;
    // Built-in inputs have no location, and come after those that have.
    if (const auto word = static_cast<int64_t>(inst.sources[0].bits);
        word < kLocationWords * kernel.inputs.locations) {
      counts.highest_input = std::max(counts.highest_input, word);
    }
  }
  return counts;
}

PullThreshold pull_threshold(const PixelShaderCounts& counts, int64_t threads, int64_t cap) {
  const int64_t life =
      kAluLatency * counts.alu + kSendLatency * (counts.sends + counts.render_target_writes);
  const int64_t allowed = std::max({kSampleCycles * counts.sends, counts.alu / kAluPerCycle,
                                    kWriteCycles * counts.render_target_writes, life / threads});
  // IGC halves the highest index, not the count, so one or two inputs are free.
  const int64_t payload = kHeaderRegisters + kModeRegisters * counts.interpolation_modes +
                          round_up<int64_t>(counts.highest_input / 2, 2);
  return {allowed, payload, std::max<int64_t>(0, std::min(allowed, cap) - payload)};
}

Pass pull_constants_pass() {
  return {
      "pull-constants",
      "caps the constants in a wave's payload as Intel's IGC does, and loads the rest",
      {{"cap", 11, 0, 1024, "the largest payload of a short pixel shader, in registers"},
       {"instructions", 200, 0, kMaxInstructions, "a short shader has fewer"},
       {"threshold", -1, -1, 1024, "registers of constants for any kernel; -1 follows the rule"},
       text_option("spend", "block", "push a range of each buffer, or gather single words",
                   {"block", "gather"})},
      [](Kernel& kernel, const PassContext& context, const Options& options) {
        return catch_failure([&] { return pull_constants(kernel, context.target, options); });
      }};
}

}  // namespace bench_sched
