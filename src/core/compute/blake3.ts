import { toHex } from '../hex.ts';
import { once } from '../once.ts';
import { simd } from './simd/module.ts';

/**
 * What Doppler calls `blake3` differs from the standard in two ways: every compression XORs the second half of the IV
 * into its counter, length and flags, and the digest is taken before the final XOR.
 */
type Blake3Variant = 'standard' | 'doppler';

// prettier-ignore
const IV = Uint32Array.of(0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19);
const PERMUTATION = [2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8];
const FLAGS = { chunkStart: 1, chunkEnd: 2, parent: 4, root: 8 };
const BLOCK_BYTES = 64;
const CHUNK_BYTES = 1024;
/** The SIMD module hashes whole subtrees of this size; the code here joins them, and hashes what is left over. */
const SUBTREE_CHUNKS = 128;
const SUBTREE_BYTES = SUBTREE_CHUNKS * CHUNK_BYTES;

const areas = once(() => ({ input: simd().reserve(SUBTREE_BYTES), output: simd().reserve(32 * SUBTREE_CHUNKS) }));

/** A node's last compression, still to be done: the root's differs from the others'. */
interface TreeNode {
  chain: Uint32Array;
  block: Uint32Array;
  counter: number;
  length: number;
  flags: number;
}

/** A streaming 256-bit hash of up to 4 TiB. */
export class Blake3 {
  readonly #isDoppler: boolean;
  readonly #pending = new Uint8Array(SUBTREE_BYTES);
  #pendingLength = 0;
  #subtreeCount = 0;
  /** The chaining values of the finished subtrees that have no sibling yet, largest first. */
  readonly #stack: Uint32Array[] = [];

  constructor(variant: Blake3Variant = 'standard') {
    this.#isDoppler = variant === 'doppler';
  }

  update(bytes: Uint8Array): this {
    for (let at = 0; at < bytes.length;) {
      // A full subtree waits until more input shows that it is not the root.
      if (this.#pendingLength === SUBTREE_BYTES) {
        this.#addSubtree(this.#pending);
        this.#pendingLength = 0;
      }
      const piece = bytes.subarray(at, at + SUBTREE_BYTES - this.#pendingLength);
      at += piece.length;
      if (piece.length === SUBTREE_BYTES && at < bytes.length) {
        this.#addSubtree(piece);
      } else {
        this.#pending.set(piece, this.#pendingLength);
        this.#pendingLength += piece.length;
      }
    }
    return this;
  }

  /** In lower-case hex. */
  digest(): string {
    let root = this.#treeOf(this.#pending.subarray(0, this.#pendingLength), this.#subtreeCount * SUBTREE_CHUNKS);
    for (const left of this.#stack.toReversed()) root = parentOf(left, this.#chainOf(root));
    root = { ...root, flags: root.flags | FLAGS.root };
    const words = this.#isDoppler ? compress(root, true).slice(0, 8) : this.#chainOf(root);
    return toHex(new Uint8Array(words.buffer));
  }

  #addSubtree(bytes: Uint8Array): void {
    const { input, output } = areas();
    const firstChunk = this.#subtreeCount * SUBTREE_CHUNKS;
    simd().kernels.hashSubtree(simd().place(bytes, input), SUBTREE_CHUNKS, firstChunk, this.#isDoppler, output);
    let chain: Uint32Array = new Uint32Array(simd().integers(output, 8));
    this.#subtreeCount++;
    for (let count = this.#subtreeCount; count % 2 === 0; count /= 2) {
      chain = this.#chainOf(parentOf(this.#stack.pop() as Uint32Array, chain));
    }
    this.#stack.push(chain);
  }

  #treeOf(bytes: Uint8Array, firstChunk: number): TreeNode {
    if (bytes.length <= CHUNK_BYTES) return this.#chunkOf(bytes, firstChunk);
    let leftChunks = 1;
    while (2 * leftChunks * CHUNK_BYTES < bytes.length) leftChunks *= 2;
    const left = this.#treeOf(bytes.subarray(0, leftChunks * CHUNK_BYTES), firstChunk);
    const right = this.#treeOf(bytes.subarray(leftChunks * CHUNK_BYTES), firstChunk + leftChunks);
    return parentOf(this.#chainOf(left), this.#chainOf(right));
  }

  #chunkOf(bytes: Uint8Array, counter: number): TreeNode {
    let chain: Uint32Array = IV;
    for (let at = 0; ; at += BLOCK_BYTES) {
      const piece = bytes.subarray(at, at + BLOCK_BYTES);
      const block = new Uint32Array(16);
      piece.forEach((byte, index) => (block[index >> 2] |= byte << (8 * (index & 3))));
      const node = { chain, block, counter, length: piece.length, flags: at === 0 ? FLAGS.chunkStart : 0 };
      if (at + BLOCK_BYTES >= bytes.length) return { ...node, flags: node.flags | FLAGS.chunkEnd };
      chain = this.#chainOf(node);
    }
  }

  #chainOf(node: TreeNode): Uint32Array {
    const state = compress(node, this.#isDoppler);
    return IV.map((_, index) => state[index] ^ state[index + 8]);
  }
}

function parentOf(left: Uint32Array, right: Uint32Array): TreeNode {
  const block = new Uint32Array(16);
  block.set(left);
  block.set(right, 8);
  return { chain: IV, block, counter: 0, length: BLOCK_BYTES, flags: FLAGS.parent };
}

/** The sixteen words of the state after all seven rounds. */
function compress({ chain, block, counter, length, flags }: TreeNode, isDoppler: boolean): Uint32Array {
  const state = new Uint32Array(16);
  state.set(chain);
  state.set(isDoppler ? IV : IV.subarray(0, 4), 8);
  state[12] ^= counter;
  state[14] ^= length;
  state[15] ^= flags;
  const order = PERMUTATION.map((_, index) => index);
  for (let round = 0; round < 7; round++) {
    // First the four columns of the 4 x 4 state, then its four diagonals.
    for (let line = 0; line < 8; line++) {
      mix(state, line & 3, line >> 2, block[order[2 * line]], block[order[2 * line + 1]]);
    }
    for (let index = 0; index < 16; index++) order[index] = PERMUTATION[order[index]];
  }
  return state;
}

function mix(state: Uint32Array, a: number, slant: number, first: number, second: number): void {
  const b = 4 + ((a + slant) & 3);
  const c = 8 + ((a + 2 * slant) & 3);
  const d = 12 + ((a + 3 * slant) & 3);
  state[a] += state[b] + first;
  state[d] = rotateRight(state[d] ^ state[a], 16);
  state[c] += state[d];
  state[b] = rotateRight(state[b] ^ state[c], 12);
  state[a] += state[b] + second;
  state[d] = rotateRight(state[d] ^ state[a], 8);
  state[c] += state[d];
  state[b] = rotateRight(state[b] ^ state[c], 7);
}

function rotateRight(word: number, bits: number): number {
  return (word >>> bits) | (word << (32 - bits));
}
