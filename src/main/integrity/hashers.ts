import { createHash } from 'node:crypto';
import { Blake3 } from '../../core/compute/blake3.ts';
import type { CreateHasher } from '../../core/integrity/hashes.ts';

export const createHasher: CreateHasher = (algorithm, size) => {
  if (algorithm === 'blake3') return new Blake3('standard');
  if (algorithm === 'doppler-blake3') return new Blake3('doppler');
  const hash = algorithm === 'git-sha1' ? createHash('sha1').update(`blob ${size}\0`) : createHash(algorithm);
  return { update: (bytes) => void hash.update(bytes), digest: () => hash.digest('hex') };
};
