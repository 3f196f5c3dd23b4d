// Runs before each file of the core's tests, which share a process: no file may leave its variables to the next.
import { afterAll, vi } from 'vitest';

afterAll(() => void vi.unstubAllEnvs().unstubAllGlobals());
