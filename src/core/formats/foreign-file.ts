// A file whose content is no model. It is a damaged one only where its name promises a model; otherwise the question is wrong.
import { FaultlineError } from '../errors.ts';
import { readStart, type ByteSource, type Folder } from './byte-source.ts';
import { hasExtension, originalName } from './file-names.ts';
import { isOllamaBlob, readOllamaManifest, requireSoleBlob } from './ollama-manifest.ts';
import { decodeLatin1 } from './text.ts';

/** Also as a download in progress, or wget, leaves the name. */
const MODEL_NAME = /\.(?<format>gguf|safetensors)(\.(part|partial|incomplete|crdownload|download|\d+)|\?.*)?$/i;
const PYTORCH_NAME = /^pytorch_model.*\.bin$|\.(pt|pth|ckpt|pkl)$/i;
const OTHER_FORMAT_NAME = /\.(onnx|h5|msgpack|tflite)$/i;

export async function promisedFormat(source: ByteSource): Promise<'gguf' | 'safetensors' | null> {
  const format = MODEL_NAME.exec(originalName(source.name))?.groups?.format.toLowerCase();
  if (format) return format === 'gguf' ? 'gguf' : 'safetensors';
  // Ollama's other blobs are text: templates, licences and settings.
  return isOllamaBlob(source.name) && (source.size === 0 || (await readStart(source)).includes(0)) ? 'gguf' : null;
}

/** Null unless the name is that of a format which Faultline knows of, and does not read. */
export function otherFormat(file: string): FaultlineError | null {
  if (PYTORCH_NAME.test(file)) return pytorchFile(file);
  if (!OTHER_FORMAT_NAME.test(file)) return null;
  const remedy = hasExtension(file, '.onnx')
    ? 'To run it and record it, diagnose it using --with onnx'
    : 'Save the model as safetensors, GGUF or RDRR';
  const message = `${file} is in a format that Faultline does not read. ${remedy}.`;
  return new FaultlineError('unsupported-format', message, { file });
}

export function pytorchFile(file: string): FaultlineError {
  const message =
    `${file} is a PyTorch pickle, and of those Faultline reads only a run's tensors, up to 4 GB. ` +
    'Save them with torch.save in its default format, as a dict of tensors. ' +
    'If it holds a model, save that as safetensors with save_pretrained.';
  return new FaultlineError('unsupported-format', message, { file });
}

/** Says what the file is, as far as that can be told, and what to give instead. */
export async function foreignFile(source: ByteSource, folder: Folder): Promise<FaultlineError> {
  const file = source.name;
  const start = decodeLatin1(await readStart(source));
  const known = /^PK.*data\.pkl/s.test(start) ? pytorchFile(file) : otherFormat(file);
  if (known) return known;
  const manifest = await readOllamaManifest(source);
  if (manifest) {
    const place = `Name it where it lies in Ollama's store, or name the store's blobs/${requireSoleBlob(file, manifest)}`;
    return new FaultlineError('no-model', `${file} is an Ollama manifest, and holds no weights. ${place}.`, { file });
  }
  const problem = source.size === 0 ? 'it is empty' : 'it is no safetensors, GGUF or RDRR file';
  const remedy = (await folder.open('config.json'))
    ? 'For the model beside it, name the folder'
    : "Name a model's folder or file";
  return new FaultlineError('no-model', `${file} is not a model: ${problem}. ${remedy}.`, { file, isForeign: true });
}
