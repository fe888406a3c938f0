#!/bin/bash
# Builds a corpus of real GPU kernels, one per file, from Debian 12 packages.
#   make_corpus.sh OUT PACKAGE...
# Writes OUT/mir/PACKAGE/NAME.GPU.mir  AMDGPU MIR just before the machine scheduler, no calls
#        OUT/ptx/PACKAGE/NAME.ptx      PTX that ptxas accepts for sm_80 and sm_86 (CUDA: one module)
#        OUT/spv/PACKAGE/NAME.spv      optimised, validated SPIR-V
#        OUT/ir/PACKAGE/NAME.GPU.bc    the IR behind each MIR file, for a direct compile
#        OUT/log/PACKAGE.{tsv,err}     one status line per attempt; the compilers' messages
# Finish a MIR file with (never -start-after=machine-scheduler, which also skips si-wqm and more):
#   llc-22 -O3 -mcpu=GPU -start-before=machine-scheduler [-enable-misched=false] FILE.mir
# Needs clang-22, llvm-22, glslang-tools, spirv-tools, perl and apt; without nvcc, PTX is skipped.
# Installs nothing. GPUS picks the AMD targets, and GPUS='' skips them. RECIPES names a file of
# further recipe_PACKAGE functions. What it writes is other people's code: keep it out of the
# repository.
# shellcheck disable=SC2317  # Recipes are called by a computed name.
set -uo pipefail
shopt -s nullglob

die() {
  echo "make_corpus: $*" >&2
  exit 2
}

RECIPES=${RECIPES:+$(realpath "$RECIPES")}
mapfile -t KNOWN < <(sed -n 's/^recipe_\([a-z0-9-]*\)().*/\1/p' "$0" ${RECIPES:+"$RECIPES"})
(($# >= 2)) || die "usage: $0 OUT PACKAGE...; packages: ${KNOWN[*]}"
for p in "${@:2}"; do
  [[ " ${KNOWN[*]} " == *" $p "* ]] || die "no recipe for $p; packages: ${KNOWN[*]}"
done
for t in clang-22 opt-22 llc-22 llvm-{link,nm}-22 glslangValidator spirv-{opt,val} perl; do
  command -v "$t" >/dev/null || die "$t is not installed"
done
mkdir -p "$1/log" || die "cannot write to $1"
OUT=$(realpath "$1")
shift

GPUS=${GPUS-gfx900 gfx90a gfx1030}
if CUDA=$(command -v nvcc); then
  CUDA=$(dirname "$(realpath "$CUDA")")/..
else
  echo "no nvcc: skipping PTX" >&2
fi
W=$(mktemp -d) || die "no temporary folder"
trap 'rm -rf "$W"' EXIT
cd "$W" || die "no temporary folder"
ulimit -c 0

unpack() { [[ -d $1 ]] || { apt-get -qq download "$1" && dpkg -x "$1"_*.deb "$1"; }; }
note() { printf '%s\t%s\t%s\n' "$@" >>"$OUT/log/$PKG.tsv"; }   # kind, name, status
keep() { mkdir -p "$OUT/$1/$PKG" && mv "$2" "$OUT/$1/$PKG/$3"; }
run() { timeout 60 "$@"; }
tally() { # LOG -> " KIND SUCCESSES/ATTEMPTS" for each kind
  awk -F'\t' '
    !attempts[$1]++ { kinds[++count] = $1 }
    $3 == "ok" { successes[$1]++ }
    END { for (i = 1; i <= count; i++) printf " %s %d/%d", kinds[i], successes[kinds[i]], attempts[kinds[i]] }
  ' "$1"
}

# libclc has no image functions. These stand-ins give each access one real image or texture
# instruction. They ignore sampler modes: fit for scheduling studies, not for execution.
image_shim() { # amd|nv
  local t=$1 p='ptr addrspace(4)' d n ty e el c ct cm i xs vs sig
  [[ $t == nv ]] && p='ptr addrspace(1)'
  echo 'define ptr addrspace(4) @__translate_sampler_initializer(i32 %s) { ret ptr addrspace(4) null }'
  for d in 2 3; do n=$((d == 2 ? 2 : 4))
    for ty in f:float:f32:f ui:i32:i32:j i:i32:i32:i; do IFS=: read -r e el et em <<<"$ty"
      for c in i32:i:s32 float:f:f32; do IFS=: read -r ct cm cn <<<"$c"
        local pre="" xs=""
        for ((i = 0; i < d; i++)); do pre+="%x$i = extractelement <$n x $ct> %c, i32 $i "; xs+=", $ct %x$i"; done
        [[ $t == amd ]] && pre+="%h = load <8 x i32>, $p %img, !invariant.load !{}" || pre+="%h = ptrtoint $p %img to i64"
        echo "define <4 x $el> @_Z$((10 + ${#e}))read_image${e}14ocl_image${d}d_ro11ocl_samplerDv${n}_$cm($p %img, ptr addrspace(4) %s, <$n x $ct> %c) { $pre"
        if [[ $t == nv ]]; then
          echo "%r = call {$el,$el,$el,$el} @llvm.nvvm.tex.unified.${d}d.v4${et/i/s}.$cn(i64 %h$xs) %v0 = freeze <4 x $el> poison"
          for i in 0 1 2 3; do echo "%e$i = extractvalue {$el,$el,$el,$el} %r, $i %v$((i + 1)) = insertelement <4 x $el> %v$i, $el %e$i, i32 $i"; done
        else
          if [[ $cm == i ]]; then echo "%r = call <4 x float> @llvm.amdgcn.image.load.${d}d(i32 15$xs, <8 x i32> %h, i32 0, i32 0)"
          else echo "%r = call <4 x float> @llvm.amdgcn.image.sample.lz.${d}d(i32 15$xs, <8 x i32> %h, <4 x i32> zeroinitializer, i1 0, i32 0, i32 0)"; fi
          echo "%v4 = bitcast <4 x float> %r to <4 x $el>"
        fi
        echo "ret <4 x $el> %v4 }"
        [[ $cm == i && $d == 2 ]] || continue
        sig=Dv4_$em
        echo "define void @_Z$((11 + ${#e}))write_image${e}14ocl_image2d_woDv2_i$sig($p %img, <2 x i32> %c, <4 x $el> %v) { $pre"
        if [[ $t == nv ]]; then
          vs=""; echo "%w = bitcast <4 x $el> %v to <4 x i32>"
          for i in 0 1 2 3; do echo "%e$i = extractelement <4 x i32> %w, i32 $i"; vs+=", i32 %e$i"; done
          echo "call void @llvm.nvvm.sust.b.2d.v4i32.trap(i64 %h$xs$vs)"
        else echo "%w = bitcast <4 x $el> %v to <4 x float> call void @llvm.amdgcn.image.store.2d(<4 x float> %w, i32 15$xs, <8 x i32> %h, i32 0, i32 0)"; fi
        echo "ret void }"
      done
    done
  done
}

# libclc-22's native_* lower to libcalls that NVPTX does not have; use the full-precision functions.
NV_FLAGS=(-Dnative_{exp=exp,exp2=exp2,exp10=exp10,log=log,log2=log2,log10=log10,powr=powr,sin=sin,cos=cos,tan=tan})

front_end() { # amd|nv FILE FLAG... -> T.bc with builtins linked, not yet optimised
  local t=$1 src=$2 a; shift 2
  local clc=$W/libclc-22/usr/lib/clc link=(-Xclang -mlink-builtin-bitcode -Xclang)
  if [[ $t == amd ]]; then a=(-target amdgcn-amd-amdhsa -nogpulib "${link[@]}" "$clc/amdgcn-amd-amdhsa.bc")
  else a=(-target nvptx64--nvidiacl -march=sm_80 "${NV_FLAGS[@]}" "${link[@]}" "$clc/nvptx64--nvidiacl.bc"
          "${link[@]}" "$CUDA/nvvm/libdevice/libdevice.10.bc"); fi
  run clang-22 -x cl -cl-std=CL1.2 -O3 -Xclang -disable-llvm-passes -w -Wno-error=parentheses \
    -fno-crash-diagnostics "${a[@]}" "$@" -c -emit-llvm "$src" -o raw.bc &&
    llvm-link-22 --suppress-warnings raw.bc --only-needed "$t-shim.ll" -o "$t.bc"
}

isolate() { # amd|nv KERNEL OPT_FLAG... -> k.bc holding that one kernel, everything inlined
  run opt-22 "$1.bc" "${@:3}" -internalize-public-api-list="$2" -force-remove-attribute=noinline \
    -inline-threshold=1000000 -amdgpu-inline-max-bb=0 -passes='internalize,globaldce,forceattrs,default<O3>' -o k.bc
}
# llc-22 prints two things it cannot parse: ", mmra !N" on fences (without it a fence covers all
# memory) and, in wave32, implicit $vcc_lo (it wants $vcc and narrows that again after loading).
reloads() {
  # shellcheck disable=SC2016  # These dollars are MIR's.
  sed -Ei '/^body:/,$ {s/, mmra ![0-9]+//; s/(implicit(-def)?( dead| killed| undef)*) \$vcc_lo/\1 $vcc/g}' k.mir &&
    run llc-22 -mcpu="$1" -run-pass=none k.mir -o /dev/null
}
ptx_ok() { run ptxas -arch=sm_80 "$1" -o /dev/null && run ptxas -arch=sm_86 "$1" -o /dev/null; }

opencl() { # NAME FILE KERNEL_REGEX FLAG...
  local name=$1 src=$2 only=$3 k g id kernels; shift 3
  front_end amd "$src" "$@" || { note source "$name" front-end; return; }
  note source "$name" ok
  kernels=$(llvm-nm-22 -j amd.bc | sed -n 's/^__clang_ocl_kern_imp_//p' | grep -E "$only")
  local nv=; [[ $CUDA && $kernels ]] && front_end nv "$src" "$@" && nv=1
  for k in $kernels; do id=$name.$k
    for g in $GPUS; do
      isolate amd "$k" -mcpu="$g" || { note "$g" "$id" opt; continue; }
      if [[ $g == gfx90a ]] && grep -qa image.sample.lz k.bc; then   # gfx90a lacks sample_lz
        opt-22 -S k.bc | sed 's/image\.sample\.lz/image.sample/g' | opt-22 -o k2.bc && mv k2.bc k.bc
      fi
      if ! run llc-22 -O3 -mcpu="$g" -stop-before=machine-scheduler k.bc -o k.mir; then note "$g" "$id" llc
      elif grep -qE 'SI_CALL|SI_TCRETURN' k.mir; then note "$g" "$id" calls-remain
      elif ! reloads "$g"; then note "$g" "$id" unreadable
      else keep mir k.mir "$id.$g.mir"; keep ir k.bc "$id.$g.bc"; note "$g" "$id" ok; fi
    done
    [[ $CUDA ]] || continue
    if ! { [[ $nv ]] && isolate nv "$k" -mtriple=nvptx64-nvidia-cuda &&
           run llc-22 -O3 -mcpu=sm_80 k.bc -o k.ptx; }; then note ptx "$id" compile
    elif grep -qE '^\s*call' k.ptx; then note ptx "$id" calls-remain
    elif ptx_ok k.ptx; then keep ptx k.ptx "$id.ptx"; note ptx "$id" ok
    else note ptx "$id" ptxas; fi
  done
}

cuda() { # NAME FLAG..., source on stdin
  cat >k.cu; [[ $CUDA ]] || return 0
  if run nvcc -w -arch=sm_80 -ptx "${@:2}" k.cu -o k.ptx && ptx_ok k.ptx; then
    sed -n 's/.*\.entry \([A-Za-z0-9_]*\).*/\1/p' k.ptx | while read -r k; do note ptx "$1.$k" ok; done
    keep ptx k.ptx "$1.ptx"
  else note ptx "$1" compile; fi
}

spirv() { # NAME FILE
  if spirv-opt -O "$2" -o k.spv && spirv-val k.spv; then keep spv k.spv "$1.spv"; note spv "$1" ok
  else note spv "$1" spirv-opt; fi
}
glsl() { # NAME STAGE, source on stdin; -R gathers loose uniforms into one block
  cat >"s.$2"
  if glslangValidator -V -R --auto-map-bindings --auto-map-locations "s.$2" -o raw.spv >&2
  then spirv "$1" raw.spv; else note spv "$1" glslang; fi
}

# ---- One recipe per package; $R is its unpacked root. ----
opencl_folder() { local f; for f in "$1"/*.cl; do opencl "$(basename "$f" .cl)" "$f" . -I"$1" "${@:2}"; done; }
recipe_darktable() { opencl_folder "$R/usr/share/darktable/kernels" -cl-fast-relaxed-math; }

recipe_libclblast1() { # the OpenCL sources are C strings inside the library
  local k f p t so=("$R"/usr/lib/*/libclblast.so.*.*)
  part() { K=$1 perl -0ne 'if (/$ENV{K}/ && length > 1500) { chop; print; exit }' "${so[0]}"; }
  part 'ifndef PRECISION' >common.h
  part 'INLINE_FUNC realM InitAccRegisters' >gemm.cl; part 'void XgemmBody' >>gemm.cl
  part 'void XgemmDirectNN' >direct.cl
  for p in 32 64; do
    f=(-include common.h -DPRECISION="$p" -DUSE_INLINE_KEYWORD=1)
    for k in Xaxpy Xdot Xnrm2 Xamax Xger Xher2 Xgemv Xhad Xim2colKernelFlip Xcol2imKernelFlip; do
      part "void $k\\(" >blas.cl; opencl "$k-f$p" blas.cl . "${f[@]}"
    done
    for t in 32:32:1 64:64:2 128:64:4 128:128:4 256:128:4; do IFS=: read -r m n v <<<"$t"   # tile sizes
      opencl "gemm${m}x$n-f$p" gemm.cl . "${f[@]}" -DMWG="$m" -DNWG="$n" -DKWG=16 -DKWI=2 -D{M,N}DIMC=16 \
        -DMDIMA=16 -DNDIMB=16 -DVW{M,N}="$v" -DS{A,B}=1
    done
    for t in 32 64; do   # 64x64 doubles would need more than 64 KiB of local memory
      ((t + p < 128)) && opencl "direct$t-f$p" direct.cl 'NN|TN' "${f[@]}" -DWGD="$t" -DKWID=2
    done
  done
}

recipe_glmark2-data() { # GLSL 1.00 brought to 4.50; constants the program pastes in become uniforms
  local f s u
  for f in "$R"/usr/share/glmark2/shaders/*.{vert,frag}; do s=${f##*.}
    grep -q '\$[A-Z_]*\$' "$f" && continue   # templates that the program fills in
    { printf '%s\n' '#version 450' '#define attribute in' '#define texture2D texture' '#define HIGHP_OR_DEFAULT' '#define MEDIUMP_OR_DEFAULT'
      if [[ $s == vert ]]; then echo '#define varying out'; else printf '#define varying in\nout vec4 outColor;\n'; fi
      for u in vec4:LightSourcePosition vec3:LightSourceHalfVector vec4:MaterialDiffuse float:TextureStep{X,Y} float:PI float:RefractiveIndex; do
        grep -qE "(float|vec.) +${u#*:}\b" "$f" || { grep -qw "${u#*:}" "$f" && echo "uniform ${u/:/ };"; }
      done
      sed 's/gl_FragColor/outColor/g; /^#version/d' "$f"
    } | glsl "$(basename "$f")" "$s"
  done
}

shadertoy() { # our wrapper passes Shadertoy's inputs as push constants
  local f
  for f in "$R"/usr/share/kodi/addons/*/resources/shaders/*.frag.glsl; do
    grep -q mainImage "$f" || continue
    { cat <<'EOF'
#version 450
layout(push_constant) uniform P { vec4 iMouse, iDate; vec3 iResolution; float iTime, iSampleRate, iChannelTime[4]; };
uniform sampler2D iChannel0, iChannel1, iChannel2, iChannel3;
out vec4 outColor;
#define iGlobalTime iTime
#define texture2D texture
EOF
      cat "$f"; printf '\nvoid main() { mainImage(outColor, gl_FragCoord.xy); }\n'
    } | glsl "$(basename "$f" .glsl)" frag
  done
}
recipe_kodi-screensaver-shadertoy() { shadertoy; }

recipe_libviennacl-dev() { cuda viennacl -I"$R/usr/include" <<'EOF'
#define VIENNACL_WITH_CUDA
#include <viennacl/matrix.hpp>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/ell_matrix.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/linalg/direct_solve.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/bicgstab.hpp>
using namespace viennacl; using namespace viennacl::linalg;
void use(matrix<float>& A, matrix<float>& B, vector<float>& x, vector<float>& y,
         compressed_matrix<float>& S, ell_matrix<float>& E) {
  B = prod(A, A); y = prod(A, x); y = prod(S, x); y = prod(E, x); y = element_exp(x);
  inplace_solve(A, y, upper_tag()); y = solve(S, x, cg_tag()); y = solve(S, x, bicgstab_tag());
}
EOF
}

# shellcheck source=/dev/null
[[ $RECIPES ]] && source "$RECIPES"
unpack libclc-22 2>"$OUT/log/libclc-22.err" || die "cannot download libclc-22 (apt-get update?)"
image_shim amd >amd-shim.ll
image_shim nv >nv-shim.ll
status=0
for PKG; do
  R=$W/$PKG start=$SECONDS
  unpack "$PKG" 2>"$OUT/log/$PKG.err" || { echo "$PKG: download failed" >&2; status=1; continue; }
  rm -rf "${OUT:?}"/{mir,ir,ptx,spv}/"$PKG"
  : >"$OUT/log/$PKG.tsv"
  "recipe_$PKG" 2>>"$OUT/log/$PKG.err"
  echo "$PKG $(dpkg-deb -f "$PKG"_*.deb Version) $((SECONDS - start))s:$(tally "$OUT/log/$PKG.tsv")"
  grep -v ^source "$OUT/log/$PKG.tsv" | grep -q 'ok$' || { echo "$PKG: nothing was produced" >&2; status=1; }
done
exit $status
