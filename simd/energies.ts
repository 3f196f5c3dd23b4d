// How far a candidate's values are from its source's, in each segment of each row. A unit of work is a run of rows.
import { decode } from './decode';
import { argument } from './layout';
import { isTrusted, RUN_VALUES } from './scan';
import { storePair, sumLanes } from './vectors';

/** Each side has four arguments: the candidate's come first, and then the source's. */
enum Side {
  Type,
  Address,
  RowBytes,
  SegmentBytes,
}

enum Argument {
  Candidate = 0,
  Source = 4,
  Rows = 8,
  Columns,
  SegmentValues,
  RowsPerUnit,
  Energies,
}

const ENERGIES_BYTES = 24;

/** Three f64 sums of squares: of the candidate, of the source and of their difference. */
function storeEnergies(energies: usize, candidate: f64, source: f64, error: f64): void {
  store<f64>(energies, candidate);
  store<f64>(energies, source, 8);
  store<f64>(energies, error, 16);
}

function measureOneByOne(candidate: usize, source: usize, count: i32, energies: usize): void {
  let candidateEnergy: f64 = 0;
  let sourceEnergy: f64 = 0;
  let errorEnergy: f64 = 0;
  for (let index = 0; index < count; index++) {
    const found = <f64>load<f32>(candidate + 4 * index);
    const expected = <f64>load<f32>(source + 4 * index);
    candidateEnergy += found * found;
    sourceEnergy += expected * expected;
    errorEnergy += (found - expected) * (found - expected);
  }
  storeEnergies(energies, candidateEnergy, sourceEnergy, errorEnergy);
}

/** Of `count` F32 values of each side. It writes zeros after them. */
function measureSegment(candidate: usize, source: usize, count: i32, energies: usize): void {
  const zeros = f32x4.splat(0);
  storePair(candidate + 4 * count, zeros, zeros);
  storePair(source + 4 * count, zeros, zeros);
  // Two of each sum, so that an addition need not wait for the one before.
  let candidateLow = zeros;
  let candidateHigh = zeros;
  let sourceLow = zeros;
  let sourceHigh = zeros;
  let errorLow = zeros;
  let errorHigh = zeros;
  for (let at = 0; at < 4 * count; at += 32) {
    const foundLow = v128.load(candidate + at);
    const foundHigh = v128.load(candidate + at, 16);
    const expectedLow = v128.load(source + at);
    const expectedHigh = v128.load(source + at, 16);
    const gapLow = f32x4.sub(foundLow, expectedLow);
    const gapHigh = f32x4.sub(foundHigh, expectedHigh);
    candidateLow = f32x4.relaxed_madd(foundLow, foundLow, candidateLow);
    candidateHigh = f32x4.relaxed_madd(foundHigh, foundHigh, candidateHigh);
    sourceLow = f32x4.relaxed_madd(expectedLow, expectedLow, sourceLow);
    sourceHigh = f32x4.relaxed_madd(expectedHigh, expectedHigh, sourceHigh);
    errorLow = f32x4.relaxed_madd(gapLow, gapLow, errorLow);
    errorHigh = f32x4.relaxed_madd(gapHigh, gapHigh, errorHigh);
  }
  const candidateEnergy = sumLanes(f32x4.add(candidateLow, candidateHigh));
  const sourceEnergy = sumLanes(f32x4.add(sourceLow, sourceHigh));
  const errorEnergy = sumLanes(f32x4.add(errorLow, errorHigh));
  if (isTrusted(candidateEnergy) && isTrusted(sourceEnergy) && errorEnergy < Infinity) {
    storeEnergies(energies, candidateEnergy, sourceEnergy, errorEnergy);
  } else {
    measureOneByOne(candidate, source, count, energies);
  }
}

function decodeSegment(side: i32, row: i32, segment: i32, count: i32, target: usize): void {
  const offset = row * argument(side + Side.RowBytes) + segment * argument(side + Side.SegmentBytes);
  decode(argument(side + Side.Type), argument(side + Side.Address) + offset, target, count);
}

export function measureRows(unit: i32, scratch: usize): void {
  const columns = argument(Argument.Columns);
  const segmentValues = argument(Argument.SegmentValues);
  const segments = (columns + segmentValues - 1) / segmentValues;
  const firstRow = unit * argument(Argument.RowsPerUnit);
  const endRow = min(firstRow + argument(Argument.RowsPerUnit), argument(Argument.Rows));
  const sourceScratch = scratch + 8 * RUN_VALUES + 64;
  let energies: usize = argument(Argument.Energies) + ENERGIES_BYTES * firstRow * segments;
  for (let row = firstRow; row < endRow; row++) {
    for (let segment = 0; segment < segments; segment++, energies += ENERGIES_BYTES) {
      const count = min(segmentValues, columns - segment * segmentValues);
      decodeSegment(Argument.Candidate, row, segment, count, scratch);
      decodeSegment(Argument.Source, row, segment, count, sourceScratch);
      measureSegment(scratch, sourceScratch, count, energies);
    }
  }
}
