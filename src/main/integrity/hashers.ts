import { createHash, getHashes } from 'node:crypto';
import { Blake3 } from '../../core/compute/blake3.ts';
import type { CreateHasher, HashAlgorithm } from '../../core/integrity/hashes.ts';

/** Electron's BoringSSL lacks SHA-3 and BLAKE2, which Node has. */
export function canHash(algorithm: HashAlgorithm): boolean {
  return !/^(sha3-|blake2)/.test(algorithm) || getHashes().includes(algorithm);
}

export const createHasher: CreateHasher = (algorithm, size) => {
  if (algorithm === 'blake3') return new Blake3('standard');
  if (algorithm === 'doppler-blake3') return new Blake3('doppler');
  const hash =
    algorithm === 'git-sha1' ? createHash('sha1').update(`blob ${size}\0`) : createHash(algorithm.replace('gguf-', ''));
  return { update: (bytes) => void hash.update(bytes), digest: () => hash.digest('hex') };
};
