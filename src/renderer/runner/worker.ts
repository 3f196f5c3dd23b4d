import { serveToPage } from '../host/worker.ts';
import { pageRunner } from './page-runner.ts';

serveToPage(pageRunner);
