// Q6_K: 256 values in 53 words, as two halves of four groups. Words 0-31: low four bits; in a half, groups 0 and 1
// are the low nibbles and groups 2 and 3 the high ones. Words 32-47: high two bits, four groups to a byte.
// Words 48-51: a signed scale for each 16 values. Word 52: the F16 factor, then padding. Values are stored plus 32.

struct Group { low_start: u32, high_start: u32, index: u32, scales: vec2f }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + (group >> 3u) * 53u;
  let half = (group >> 2u) & 1u;
  let scales = signed_bytes(weights[block + 48u + ((group & 7u) >> 1u)]);
  return Group(
    block + half * 16u + (group & 1u) * 8u,
    block + 32u + half * 8u,
    group & 3u,
    f16_pair(weights[block + 52u]).x * select(scales.xy, scales.zw, (group & 1u) == 1u),
  );
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.low_start + quad];
  let low = select(word, word >> 4u, group.index >= 2u) & 0x0f0f0f0fu;
  let high = (weights[group.high_start + quad] >> (2u * group.index)) & 0x03030303u;
  return select(group.scales.x, group.scales.y, quad >= 4u) * (byte_fields(low | (high * 16u), 63u) - 32.0);
}
