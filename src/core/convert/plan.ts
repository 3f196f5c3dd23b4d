import type { StoredTensor } from '../formats/artifact.ts';
import { rowBytes } from '../formats/dtypes.ts';
import { slabsOf } from '../integrity/compare/matrix.ts';
import type { Weight } from '../model/weight.ts';
import type { TargetType } from './conversion.ts';
import { encodeRows, type EncodedType } from './encode.ts';

/** Values in the order that the output stores them. */
export type RowSource = Pick<Weight, 'rows' | 'columns' | 'readRows'>;

export interface PlannedTensor {
  name: string;
  dtype: EncodedType;
  /** Slowest axis first. */
  shape: number[];
  /** One after the other: a fused tensor has several. */
  parts: RowSource[];
}

/** What both formats need to know of a conversion. */
export interface ConversionSettings {
  modelId: string;
  type: TargetType;
  /** The source's tensors whose values F16 cannot hold. They stay F32. */
  keepWide: ReadonlySet<string>;
}

export function plannedBytes({ dtype, parts }: PlannedTensor): number {
  return parts.reduce((sum, { rows, columns }) => sum + rows * rowBytes(dtype, columns), 0);
}

/** The tensor's bytes, a slab of rows at a time. */
export async function* encodeTensor({ dtype, parts }: PlannedTensor): AsyncGenerator<Uint8Array> {
  for (const part of parts) {
    for (const { firstRow, rowCount } of slabsOf(part.rows, part.columns)) {
      yield encodeRows(dtype, await part.readRows(firstRow, rowCount), part.columns);
    }
  }
}

/** The tensors as a reader will see them, before they are written. Each is encoded whole if it is read. */
export function previewTensors(tensors: readonly PlannedTensor[]): Map<string, StoredTensor> {
  const preview = (tensor: PlannedTensor): StoredTensor => {
    const { name, dtype, shape } = tensor;
    const read = async (offset: number, length: number): Promise<Uint8Array> => {
      const slabs: BlobPart[] = [];
      for await (const slab of encodeTensor(tensor)) slabs.push(slab as BlobPart);
      return new Uint8Array(await new Blob(slabs).arrayBuffer(), offset, length);
    };
    return { name, dtype, shape, spans: [], bytes: { name, size: plannedBytes(tensor), read } };
  };
  return new Map(tensors.map((tensor) => [tensor.name, preview(tensor)]));
}
