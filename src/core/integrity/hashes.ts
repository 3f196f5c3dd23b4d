/**
 * `git-sha1` is the SHA-1 of "blob SIZE\0" and the file. `doppler-blake3` is what Doppler calls blake3. `gguf-` ones are
 * llama-gguf-hash's: of the tensors' bytes in the header's order, without the header.
 */
export type HashAlgorithm =
  | `${'sha' | 'sha3-'}${224 | 256 | 384 | 512}`
  | 'sha1'
  | 'md5'
  | 'git-sha1'
  | 'blake2b512'
  | 'blake2s256'
  | 'blake3'
  | 'doppler-blake3'
  | 'gguf-sha1'
  | 'gguf-sha256';

export function isOfTensorData(algorithm: HashAlgorithm): boolean {
  return algorithm.startsWith('gguf-');
}

interface Hasher {
  update(bytes: Uint8Array): void;
  /** In lower-case hex. */
  digest(): string;
}

/** `size` is the number of bytes that will follow. */
export type CreateHasher = (algorithm: HashAlgorithm, size: number) => Hasher;

/** What something at hand says the hash of a file is. */
export interface ExpectedHash {
  file: string;
  /** Lower-case hex. */
  digest: string;
  /** More than one where the name is ambiguous; the likeliest first. */
  algorithms: HashAlgorithm[];
  /** For people: "manifest.json", "its name in the Hugging Face cache". */
  origin: string;
  /** Set where the file may have been changed on purpose since, so that a difference is only a warning. */
  mayBeStale?: boolean;
  /** Set where the list names other files, one of which this may be. Any of its digests will do, and a miss proves nothing. */
  isGuess?: boolean;
  otherDigests?: string[];
}

export function isMetBy({ digest, otherDigests = [] }: ExpectedHash, found: string | undefined): boolean {
  return found !== undefined && (found === digest || otherDigests.includes(found));
}

/** A Git repository names a large file by its SHA-256, and any other by its object ID. Null for any other text. */
export function blobAlgorithm(digest: string): HashAlgorithm | null {
  if (/^[0-9a-f]{64}$/.test(digest)) return 'sha256';
  return /^[0-9a-f]{40}$/.test(digest) ? 'git-sha1' : null;
}

function fromHex(hex: string): Uint8Array {
  return Uint8Array.from({ length: hex.length / 2 }, (_, at) => parseInt(hex.slice(2 * at, 2 * at + 2), 16));
}

export function hashBytes(createHasher: CreateHasher, algorithm: HashAlgorithm, bytes: Uint8Array): string {
  const hasher = createHasher(algorithm, bytes.length);
  hasher.update(bytes);
  return hasher.digest();
}

/** RDRR's tree over SHA-256 leaves: an odd node pairs with itself, and a lone leaf is the root. */
export function merkleRoot(createHasher: CreateHasher, leaves: readonly string[]): string {
  let level = leaves;
  while (level.length > 1) {
    const parents: string[] = [];
    for (let left = 0; left < level.length; left += 2) {
      const pair = fromHex(level[left] + (level[left + 1] ?? level[left]));
      parents.push(hashBytes(createHasher, 'sha256', pair));
    }
    level = parents;
  }
  return level[0];
}

/** Hashes a stream in pieces of `leafBytes`; the last may be shorter. */
export class LeafHasher {
  readonly #leaves: string[] = [];
  readonly #createHasher: CreateHasher;
  readonly #leafBytes: number;
  #hasher: Hasher | null = null;
  #filled = 0;

  constructor(createHasher: CreateHasher, leafBytes: number) {
    this.#createHasher = createHasher;
    this.#leafBytes = leafBytes;
  }

  update(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length;) {
      const piece = bytes.subarray(at, at + this.#leafBytes - this.#filled);
      this.#hasher ??= this.#createHasher('sha256', this.#leafBytes);
      this.#hasher.update(piece);
      this.#filled += piece.length;
      at += piece.length;
      if (this.#filled === this.#leafBytes) this.#endLeaf();
    }
  }

  finish(): string[] {
    this.#endLeaf();
    return this.#leaves;
  }

  #endLeaf(): void {
    if (this.#hasher) this.#leaves.push(this.#hasher.digest());
    this.#hasher = null;
    this.#filled = 0;
  }
}
