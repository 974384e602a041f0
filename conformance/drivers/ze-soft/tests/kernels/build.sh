#!/bin/sh
# Rebuilds the committed SPIR-V. Needs Debian's clang-15 and llvm-spirv-15.
set -eu
cd "$(dirname "$0")"
for source in *.cl; do
    clang-15 -c -target spir64 -cl-std=CL2.0 -O2 -emit-llvm "$source" -o - | llvm-spirv-15 -o "${source%.cl}.spv"
done
