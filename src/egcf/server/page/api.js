// Calls to the service, with the key if it needs one.

export const part = encodeURIComponent;

export async function ask(path, body) {
  const key = sessionStorage.getItem("egcf-key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`v1/${path}`, post ?? { headers });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

// Wraps an asking function so that an answer which a later call has overtaken is dropped.
export function latest(asking, show) {
  let turn = 0;
  return async (...given) => {
    const mine = ++turn;
    const answer = await asking(...given);
    if (mine === turn) show(answer);
  };
}
