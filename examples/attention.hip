// Fused attention with an online softmax, on the matrix units of gfx90a and gfx942. It needs no
// header and no library. attention.mir was made from it:
//
//   clang-22 -x hip --offload-arch=gfx90a --cuda-device-only -nogpuinc -nogpulib -O3 \
//       -S -emit-llvm attention.hip -o attention.ll
//   llc-22 -O3 -mcpu=gfx90a -stop-before=machine-scheduler attention.ll -o attention.mir
//
// A group of 256 threads takes 64 queries, and needs 9472 bytes of dynamic LDS.

typedef _Float16 half4 __attribute__((ext_vector_type(4)));
typedef _Float16 half8 __attribute__((ext_vector_type(8), aligned(8)));
typedef float float4 __attribute__((ext_vector_type(4)));

#define DEVICE __attribute__((device, always_inline)) inline

constexpr int kWidth = 64;  // Of a query, a key and a value.
constexpr int kTile = 32;   // The keys in LDS at a time.
constexpr int kKeyRow = kWidth + 4;  // Rows are padded against bank conflicts.
constexpr int kValueRow = kTile + 8;

extern __attribute__((shared, aligned(16))) _Float16 tiles[];

DEVICE float4 multiply_add(half4 a, half4 b, float4 sums) {
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, 0, 0, 0);
}

DEVICE float of_lane(int lane, float x) {
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * lane, __builtin_bit_cast(int, x)));
}

DEVICE void wait_for_group() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// `values` is transposed, and `length` is a multiple of kTile. The products are transposed too, so
// that a lane's scores are already where the second product wants them.
extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void attention(
    const _Float16* __restrict queries, const _Float16* __restrict keys,
    const _Float16* __restrict values, float* __restrict out, int length, float scale) {
  const int thread = __builtin_amdgcn_workitem_id_x();
  const int lane = thread % 64, row = lane % 16, quad = lane / 16 * 4;
  const int query = __builtin_amdgcn_workgroup_id_x() * 64 + thread / 64 * 16 + row;
  _Float16* key_tile = tiles;
  _Float16* value_tile = tiles + kTile * kKeyRow;

  half4 q[4];
  for (int i = 0; i < 4; ++i) q[i] = *(const half4*)&queries[query * kWidth + 16 * i + quad];
  float4 sums[4] = {};
  float most = -1e30f, total = 0;

  for (int first = 0; first < length; first += kTile) {
    const half8 key = *(const half8*)&keys[first * kWidth + 8 * thread];
    const half8 value = *(const half8*)&values[thread / 4 * length + first + thread % 4 * 8];
    __builtin_amdgcn_sched_barrier(0);  // The loads go out before the wait.
    wait_for_group();
    *(half8*)&key_tile[thread / 8 * kKeyRow + thread % 8 * 8] = key;
    *(half8*)&value_tile[thread / 4 * kValueRow + thread % 4 * 8] = value;
    wait_for_group();

    float4 scores[2] = {};
    for (int half = 0; half < 2; ++half) {
      for (int i = 0; i < 4; ++i) {
        const half4 k = *(const half4*)&key_tile[(16 * half + row) * kKeyRow + 16 * i + quad];
        scores[half] = multiply_add(k, q[i], scores[half]);
      }
    }
    __builtin_amdgcn_sched_group_barrier(0x100, 4, 0);  // Four reads of LDS,
    __builtin_amdgcn_sched_group_barrier(0x008, 8, 0);  // then eight products.

    float top = most;
    for (int i = 0; i < 8; ++i) top = __builtin_fmaxf(top, scores[i / 4][i % 4] * scale);
    top = __builtin_fmaxf(top, of_lane(lane ^ 16, top));
    top = __builtin_fmaxf(top, of_lane(lane ^ 32, top));
    const float shrink = __builtin_amdgcn_exp2f(most - top);
    most = top;
    total *= shrink;
    half4 weights[2];
    for (int i = 0; i < 8; ++i) {
      const float weight = __builtin_amdgcn_exp2f(scores[i / 4][i % 4] * scale - top);
      total += weight;
      weights[i / 4][i % 4] = weight;
    }
    __builtin_amdgcn_sched_barrier(0x486);  // All but products and global accesses may cross.

    for (int i = 0; i < 4; ++i) {
      sums[i] *= shrink;
      for (int half = 0; half < 2; ++half) {
        const half4 v = *(const half4*)&value_tile[(16 * i + row) * kValueRow + 16 * half + quad];
        sums[i] = multiply_add(v, weights[half], sums[i]);
      }
    }
  }

  total += of_lane(lane ^ 16, total);
  total += of_lane(lane ^ 32, total);
  const float share = __builtin_amdgcn_rcpf(total);
  for (int i = 0; i < 4; ++i) *(float4*)&out[query * kWidth + 16 * i + quad] = sums[i] * share;
}
