// Calls to the review API. Every call is safe to repeat.
const { api, csrfCookie } = document.getElementById("surface").dataset;

export const outcomeUrl = (name) => `${api}${name}/`;
export const assignmentUrl = (id, name) => `/api/v1/assignments/${id}/${name}/`;

/** The server understood and said no, so repeating would not help. */
export class Refused extends Error {}
export class SignedOut extends Error {}
export class DiskFull extends Error {}

export async function call(url, body) {
  // Read each time, since signing in again changes it.
  const token = document.cookie.match(`${csrfCookie}=([^;]*)`)?.[1];
  const post = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", "X-CSRFToken": token },
    keepalive: true,
  };
  const response = await fetch(url, { signal: AbortSignal.timeout(15000), ...post });
  if (response.status === 401) throw new SignedOut();
  if (response.status === 507) throw new DiskFull();
  if (response.status >= 500) throw new Error("The server is not answering.");
  const reply = await response.json();
  if (response.ok) return reply;
  if (reply.detail?.startsWith("CSRF")) throw new SignedOut();
  const words = reply.detail ?? Object.values(reply).join(" ");
  throw Object.assign(new Refused(words), { status: response.status });
}

/** Tries until the server answers. `onTrouble` gets each failure, and null when it is over. */
export async function insist(url, body, onTrouble) {
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = await call(url, body);
      if (attempt > 1) onTrouble(null);
      return reply;
    } catch (error) {
      if (error instanceof Refused) throw error;
      onTrouble(error);
      await new Promise((wake) => setTimeout(wake, Math.min(3000, 300 * attempt)));
    }
  }
}
