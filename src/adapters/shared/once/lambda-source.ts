import type { LambdaContext } from "../lambda-context.js";
import { type HttpEvent, isHttpEvent } from "../lambda-http.js";
import { bodyContent, textContent } from "./content.js";
import type { Source } from "./options.js";
import { decodeBody } from "./stored-body.js";

/** The fields by which AWS's wrappers around a message are known. */
interface Envelope {
  Records?: unknown;
  eventSource?: unknown;
  body?: unknown;
  Sns?: { Message?: unknown };
  Type?: unknown;
  TopicArn?: unknown;
  Message?: unknown;
  "detail-type"?: unknown;
  detail?: unknown;
}

/** The ARN tells accounts and aliases apart, which stages often are. A version changes with each deploy. */
export function functionOf(context: Partial<LambdaContext> & { invokedFunctionArn?: string }): string {
  const arn = context.invokedFunctionArn?.replace(/(:function:[^:]+):(\d+|\$LATEST.*)$/, "$1");
  return arn ?? context.functionName ?? "";
}

/** What a queue or a topic carries: text, unless a middleware has parsed it. */
export function messageContent(message: unknown): unknown {
  const content = typeof message === "string" ? textContent(message) : { json: message };
  if ("json" in content) return { json: eventContent(content.json) };
  // SNS's envelope holds its message as text, so opening it rounds no long number.
  const envelope = parseOrNothing(content.text);
  return isNotification(envelope) ? { json: eventContent(envelope) } : content;
}

function parseOrNothing(text: string): Envelope {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

const isNotification = ({ Type, TopicArn }: Envelope): boolean =>
  Type === "Notification" && Boolean(TopicArn);

/** An event without the ids, times and receipts that SQS, SNS and EventBridge give to each delivery. */
function eventContent(event: unknown): unknown {
  const envelope = Object(event) as Envelope;
  if (Array.isArray(envelope.Records)) return { ...envelope, Records: envelope.Records.map(eventContent) };
  if (envelope.eventSource === "aws:sqs") return messageContent(envelope.body);
  if (envelope.Sns?.Message !== undefined) return messageContent(envelope.Sns.Message);
  if (isNotification(envelope)) return messageContent(envelope.Message);
  if (!envelope["detail-type"] || !envelope.detail) return event;
  // Its time is all that tells one tick from the next.
  const isTick = envelope["detail-type"] === "Scheduled Event";
  return { ...envelope, id: undefined, "replay-name": undefined, ...(isTick ? {} : { time: undefined }) };
}

function bodyOf({ body, isBase64Encoded }: HttpEvent): unknown {
  try {
    return isBase64Encoded && typeof body === "string" ? decodeBody({ base64: body }) : body;
  } catch {
    // A middleware has decoded it, and left the flag.
    return body;
  }
}

async function httpContent(event: HttpEvent): Promise<unknown> {
  const headers = Object.entries({ ...event.multiValueHeaders, ...event.headers });
  const contentType = headers.find(([name]) => name.toLowerCase() === "content-type")?.[1];
  return {
    query: event.multiValueQueryStringParameters ?? event.queryStringParameters ?? event.rawQueryString ?? "",
    body: await bodyContent(bodyOf(event), String(contentType)),
  };
}

export function lambdaSource(event: unknown, context: object): Source {
  if (!isHttpEvent(event)) return { origin: functionOf(context), content: () => eventContent(event) };
  const { http, domainName, stage } = event.requestContext ?? {};
  return {
    origin: JSON.stringify([functionOf(context), domainName, stage]),
    route: `${http?.method ?? event.httpMethod} ${event.rawPath ?? event.path ?? http?.path}`,
    content: () => httpContent(event),
  };
}
