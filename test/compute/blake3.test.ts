import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Blake3 } from '../../src/core/compute/blake3.ts';
import { fixture } from '../support/fixtures.ts';

/** Digests from a standard library and from Doppler itself. */
const { vectors } = JSON.parse(readFileSync(fixture('blake3-vectors.json'), 'utf8'));

describe.each(['standard', 'doppler'] as const)('%s BLAKE3', (variant) => {
  test.each<any>(vectors)('of $length bytes, however they are cut up', (vector) => {
    const bytes = new Uint8Array(vector.length).map((_, index) => index % 251);
    for (const pieceLength of [Infinity, 1001, 131_072, 300_007]) {
      const hash = new Blake3(variant).update(new Uint8Array(0));
      for (let at = 0; at < bytes.length; at += pieceLength) hash.update(bytes.subarray(at, at + pieceLength));
      expect(hash.digest()).toBe(vector[variant]);
    }
  });
});
