#include "ir/order.h"

namespace bench_sched {

Order input_order(const Kernel& kernel) {
  Order order;
  for (const Block& block : kernel.blocks) order.push_back(block.instructions);
  return order;
}

Kernel reordered(Kernel kernel, const Order& order) {
  for (const BlockId block : kernel.blocks.ids()) kernel[block].instructions = order[block];
  return kernel;
}

}  // namespace bench_sched
