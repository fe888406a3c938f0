#include "ir/order.h"

namespace bench_sched {

Order input_order(const Kernel& kernel) {
  Order order;
  for (const Block& block : kernel.blocks) order.push_back(block.instructions);
  return order;
}

Kernel reordered(Kernel kernel, const Order& order) {
  // Operands are copied in the new order, so that later passes walk memory forwards.
  IndexVector<InstId, Instruction> copies(kernel.instructions.size());
  for (const BlockId block : kernel.blocks.ids()) {
    kernel[block].instructions = order[block];
    for (const InstId id : order[block]) copies[id] = kernel[id];
  }
  kernel.instructions = std::move(copies);
  return kernel;
}

}  // namespace bench_sched
