export interface Progress {
  /** What is happening, for people: "Hashing shard_00001.bin". */
  label: string;
  done?: number;
  total?: number;
  unit?: 'bytes' | 'items';
  /** The file being worked on, where there is one. */
  file?: string;
}

/** What every long operation takes, so that it can report progress and be cancelled. */
export interface Task {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Something that the user should know, though the work goes on. */
  onWarning?: (message: string) => void;
  /** What is known of the answer so far, in a sentence. Each takes the place of the one before. */
  onFinding?: (finding: string) => void;
}

/** Reports progress, and throws if the task has been cancelled. */
export function advance(task: Task, progress: Progress): void {
  task.signal?.throwIfAborted();
  task.onProgress?.(progress);
}
