import { FaultlineError } from '../../errors.ts';
import { isScaledType } from './scaled-types.ts';

/** Values are stored in blocks of a fixed size. A plain number is a block of one. */
interface StorageType {
  readonly blockValues: number;
  readonly blockBytes: number;
}

type TypeRow = readonly [name: string, blockValues: number, blockBytes: number, ggmlId?: number];

const TYPE_ROWS: readonly TypeRow[] = [
  ['F32', 1, 4, 0],
  ['F16', 1, 2, 1],
  ['Q4_0', 32, 18, 2],
  ['Q4_1', 32, 20, 3],
  ['Q5_0', 32, 22, 6],
  ['Q5_1', 32, 24, 7],
  ['Q8_0', 32, 34, 8],
  ['Q8_1', 32, 36, 9],
  ['Q2_K', 256, 84, 10],
  ['Q3_K', 256, 110, 11],
  ['Q4_K', 256, 144, 12],
  ['Q5_K', 256, 176, 13],
  ['Q6_K', 256, 210, 14],
  ['Q8_K', 256, 292, 15],
  ['IQ2_XXS', 256, 66, 16],
  ['IQ2_XS', 256, 74, 17],
  ['IQ3_XXS', 256, 98, 18],
  ['IQ1_S', 256, 50, 19],
  ['IQ4_NL', 32, 18, 20],
  ['IQ3_S', 256, 110, 21],
  ['IQ2_S', 256, 82, 22],
  ['IQ4_XS', 256, 136, 23],
  ['I8', 1, 1, 24],
  ['I16', 1, 2, 25],
  ['I32', 1, 4, 26],
  ['I64', 1, 8, 27],
  ['F64', 1, 8, 28],
  ['IQ1_M', 256, 56, 29],
  ['BF16', 1, 2, 30],
  ['TQ1_0', 256, 54, 34],
  ['TQ2_0', 256, 66, 35],
  ['MXFP4', 32, 17, 39],
  ['NVFP4', 64, 36, 40],
  ['Q1_0', 128, 18, 41],
  ['Q2_0', 64, 18, 42],
  ['BOOL', 1, 1],
  ['U8', 1, 1],
  ['U16', 1, 2],
  ['U32', 1, 4],
  ['U64', 1, 8],
  ['C64', 1, 8],
  ['F4', 2, 1],
  ['F6_E2M3', 4, 3],
  ['F6_E3M2', 4, 3],
  ['F8_E4M3', 1, 1, 43],
  ['F8_E4M3FNUZ', 1, 1],
  ['F8_E5M2', 1, 1],
  ['F8_E5M2FNUZ', 1, 1],
  ['F8_E8M0', 1, 1],
];

const BY_NAME = new Map(TYPE_ROWS.map(([name, blockValues, blockBytes]) => [name, { blockValues, blockBytes }]));

/** Knows every ggml and safetensors type, also those that we cannot decode. */
export function storageType(dtype: string): StorageType | undefined {
  return BY_NAME.get(dtype);
}

export function requireStorageType(dtype: string): StorageType {
  const type = storageType(dtype);
  if (type) return type;
  throw unsupportedType(dtype);
}

export function unsupportedType(dtype: string): FaultlineError {
  return new FaultlineError(
    'unsupported-dtype',
    `Faultline cannot read values stored as ${dtype}. Use a copy of the model in F32, F16, BF16 or one of llama.cpp's own types.`,
    { dtype },
  );
}

export function ggmlTypeName(id: number): string | undefined {
  return TYPE_ROWS.find(([, , , ggmlId]) => ggmlId === id)?.[0];
}

export function ggmlTypeId(dtype: string): number | undefined {
  return TYPE_ROWS.find(([name]) => name === dtype)?.[3];
}

/** The bytes of `columns` values, padded to whole blocks. */
export function rowBytes(dtype: string, columns: number): number {
  const { blockValues, blockBytes } = requireStorageType(dtype);
  return Math.ceil(columns / blockValues) * blockBytes;
}

/** Whether values are stored as small codes with a scale for each block. */
export function isQuantized(dtype: string): boolean {
  return (storageType(dtype)?.blockValues ?? 1) >= 32 || isScaledType(dtype);
}
