import { serveToPage } from '../host/worker.ts';
import { pageRunner } from './runner.ts';

serveToPage(pageRunner);
