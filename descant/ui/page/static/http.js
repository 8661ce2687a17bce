// Requests to the server, whose failures carry a sentence that can be shown.

export async function fetchOrThrow(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw Error(body.error ?? `The server answered with status ${response.status}.`);
}

export async function fetchJson(url, options) {
  return (await fetchOrThrow(url, options)).json();
}

/** Wait for the server to render the file at `url`, so that progress and errors can be shown. */
export function prepareFile(url) {
  return fetchOrThrow(url, { headers: { Range: "bytes=0-0" }, cache: "no-store" });
}
