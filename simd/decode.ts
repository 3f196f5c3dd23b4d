import { copyF32, decodeBf16, decodeF16 } from './decode-floats';
import * as quants from './decode-quants';

/** ggml's numbers. */
enum Type {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  IQ4_NL = 20,
  IQ4_XS = 23,
  BF16 = 30,
  MXFP4 = 39,
}

/** Writes at least `count` f32 values to `target`: whole blocks, or whole groups of 16. */
export function decode(type: Type, at: usize, target: usize, count: i32): void {
  const end = target + 4 * count;
  switch (type) {
    case Type.F32:
      return copyF32(at, target, count);
    case Type.F16:
      return decodeF16(at, target, count);
    case Type.BF16:
      return decodeBf16(at, target, count);
    case Type.Q4_0:
      for (; target < end; at += 18, target += 4 * 32) quants.blockQ4_0(at, target);
      return;
    case Type.Q4_1:
      for (; target < end; at += 20, target += 4 * 32) quants.blockQ4_1(at, target);
      return;
    case Type.Q5_0:
      for (; target < end; at += 22, target += 4 * 32) quants.blockQ5_0(at, target);
      return;
    case Type.Q5_1:
      for (; target < end; at += 24, target += 4 * 32) quants.blockQ5_1(at, target);
      return;
    case Type.Q8_0:
      for (; target < end; at += 34, target += 4 * 32) quants.blockQ8_0(at, target);
      return;
    case Type.Q2_K:
      for (; target < end; at += 84, target += 4 * 256) quants.blockQ2_K(at, target);
      return;
    case Type.Q3_K:
      for (; target < end; at += 110, target += 4 * 256) quants.blockQ3_K(at, target);
      return;
    case Type.Q4_K:
      for (; target < end; at += 144, target += 4 * 256) quants.blockQ4_K(at, target);
      return;
    case Type.Q5_K:
      for (; target < end; at += 176, target += 4 * 256) quants.blockQ5_K(at, target);
      return;
    case Type.Q6_K:
      for (; target < end; at += 210, target += 4 * 256) quants.blockQ6_K(at, target);
      return;
    case Type.IQ4_NL:
      for (; target < end; at += 18, target += 4 * 32) quants.blockIQ4_NL(at, target);
      return;
    case Type.IQ4_XS:
      for (; target < end; at += 136, target += 4 * 256) quants.blockIQ4_XS(at, target);
      return;
    case Type.MXFP4:
      for (; target < end; at += 17, target += 4 * 32) quants.blockMXFP4(at, target);
      return;
    default:
      unreachable();
  }
}
