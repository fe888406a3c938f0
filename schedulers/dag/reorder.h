// Transformations of a region's order. Each turns a legal order into another legal order.
#pragma once

#include <cstddef>

#include "schedulers/dag/region.h"

namespace bench_sched {

// Maps each node to its position in an order.
IndexVector<NodeId, size_t> positions_in(const std::vector<NodeId>& order);

// Gives the region the order that its block has in `order`.
void read_order(const Order& order, RegionSchedule& region);

// Moves the node at position `from` towards `to`, along with the nodes that it may not cross.
void shift(RegionSchedule& region, size_t from, size_t to);

// Walks the order from one end, and places early any node that frees at least `gain` lane
// registers. Bottom-up this sinks a definition to its first use, and top-down it hoists a last use.
void relieve_pressure(RegionSchedule& region, Direction direction, int gain);

// Moves the only use of a result directly after its definition, in chains of up to `length` nodes.
// A use may bring along up to `reach` other nodes that it depends on.
void gather_chains(RegionSchedule& region, int length, int reach);

}  // namespace bench_sched
