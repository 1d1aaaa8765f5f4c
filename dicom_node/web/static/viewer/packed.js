// Fetching what `results/viewing.py` packs: a JSON head, and the data that follows it.

export async function fetchPacked(url) {
  const response = await fetch(url, { headers: { Accept: "application/json, */*" } });
  if (response.redirected) throw new Error("your session has ended");
  if (response.status >= 500) throw new Error("the console failed; its log says where");
  if (!response.ok) throw new Error((await response.json()).error);
  const buffer = await response.arrayBuffer();
  const size = new DataView(buffer).getUint32(0, true);
  const head = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, size)));
  return { head, buffer, start: 4 + size };
}
