// One workgroup for each 16 rows by 16 tokens. It decodes one group of each into shared memory at a time, and each
// lane sums 2 rows by 2 tokens.

const TILE = 16u;

// [quad][row or token], so that lanes with neighbouring rows read neighbouring memory.
var<workgroup> weight_tile: array<array<vec4f, TILE>, QUADS>;
var<workgroup> input_tile: array<array<vec4f, TILE>, QUADS>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
  let row_tiles = ceil_div(params.rows, TILE);
  let first_row = (workgroup_index(workgroup) % row_tiles) * TILE;
  let first_token = (workgroup_index(workgroup) / row_tiles) * TILE;
  if (first_token >= params.tokens) {
    return;
  }
  let row = lane % 8u;
  let token = lane / 8u;
  var sums = vec4f();
  for (var group = 0u; group < params.columns / GROUP; group++) {
    for (var item = lane / QUADS; item < TILE; item += LANES / QUADS) {
      let quad = lane % QUADS;
      weight_tile[quad][item] = group_quad(open_group(min(first_row + item, params.rows - 1u), group), quad);
      let item_token = min(first_token + item, params.tokens - 1u);
      input_tile[quad][item] = input_quad(item_token * params.columns + group * GROUP + quad * 4u);
    }
    workgroupBarrier();
    for (var quad = 0u; quad < QUADS; quad++) {
      let rows = mat2x4f(weight_tile[quad][row], weight_tile[quad][row + 8u]);
      sums += vec4f(input_tile[quad][token] * rows, input_tile[quad][token + 8u] * rows);
    }
    workgroupBarrier();
  }
  for (var i = 0u; i < 4u; i++) {
    let at_token = first_token + token + 8u * (i / 2u);
    let at_row = first_row + row + 8u * (i % 2u);
    if (at_token < params.tokens && at_row < params.rows) {
      store_sum(at_token, at_row, sums[i] + dot_tail(at_token, at_row));
    }
  }
}
