import { z } from 'zod';
import { validate } from '../config/validate.ts';
import { isRecord } from '../formats/json.ts';
import type { ConvertRequest } from './conversion.ts';

const requestSchema = z
  .strictObject({
    source: z.string(),
    to: z.string(),
    type: z.string(),
    out: z.string(),
    overwrite: z.boolean(),
    shardSize: z.int().positive(),
    // Doppler's names for `source` and `out`.
    inputDir: z.string(),
    outputDir: z.string(),
  })
  .partial();

const envelopeSchema = z.strictObject({
  request: requestSchema,
  run: z
    .strictObject({ surface: z.enum(['auto', 'node']) })
    .partial()
    .optional(),
});

const SUBJECT = { name: "convert's config", movedKeys: { 'request.convertPayload': 'request.to and request.type' } };

/** The request as the other commands take it, in `{request, run?}`, or its keys alone. */
export function readConvertConfig(config: unknown): Partial<ConvertRequest> {
  const isEnvelope = isRecord(config) && 'request' in config;
  const { inputDir, outputDir, ...request } = isEnvelope
    ? validate(envelopeSchema, config, SUBJECT).request
    : validate(requestSchema, config, SUBJECT);
  return { source: inputDir, out: outputDir, ...request };
}
