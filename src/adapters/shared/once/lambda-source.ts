import type { LambdaContext } from "../lambda-context.js";
import { type HttpEvent, isHttpEvent } from "../lambda-http.js";
import { bodyContent, type ReadText } from "./content.js";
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
export function messageContent(message: unknown, read: ReadText): unknown {
  const content = typeof message === "string" ? read(message) : { json: message };
  if ("json" in content) return { json: eventContent(content.json, read) };
  // Where `read` has left JSON as text, SNS's envelope is opened all the same.
  const envelope = parseOrNothing(content.text);
  return isNotification(envelope) ? { json: eventContent(envelope, read) } : content;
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
function eventContent(event: unknown, read: ReadText): unknown {
  const envelope = Object(event) as Envelope;
  if (Array.isArray(envelope.Records))
    return { ...envelope, Records: envelope.Records.map((record) => eventContent(record, read)) };
  if (envelope.eventSource === "aws:sqs") return messageContent(envelope.body, read);
  if (envelope.Sns?.Message !== undefined) return messageContent(envelope.Sns.Message, read);
  if (isNotification(envelope)) return messageContent(envelope.Message, read);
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

function headerOf({ headers, multiValueHeaders }: HttpEvent, wanted: string): string | undefined {
  const all = Object.entries({ ...multiValueHeaders, ...headers });
  return all.find(([name]) => name.toLowerCase() === wanted)?.[1]?.toString();
}

async function httpContent(event: HttpEvent, read: ReadText): Promise<unknown> {
  return {
    query: event.multiValueQueryStringParameters ?? event.queryStringParameters ?? event.rawQueryString ?? "",
    body: await bodyContent(bodyOf(event), headerOf(event, "content-type"), read),
  };
}

/** A resolver of AppSync's, a WebSocket's message, or a request through VPC Lattice. */
function isFromUser(event: unknown): boolean {
  const { info, requestContext } = Object(event) as Record<string, Record<string, unknown> | undefined>;
  const isResolver = info?.parentTypeName && info.fieldName;
  return Boolean(isResolver || requestContext?.connectionId || requestContext?.serviceNetworkArn);
}

export function lambdaSource(event: unknown, context: object): Source {
  if (!isHttpEvent(event))
    return {
      origin: functionOf(context),
      isFromUser: isFromUser(event),
      content: (read) => eventContent(event, read),
    };
  const { http, domainName, stage } = event.requestContext ?? {};
  return {
    origin: JSON.stringify([functionOf(context), domainName, stage]),
    // A load balancer names no domain.
    host: domainName ? undefined : (headerOf(event, "x-forwarded-host") ?? headerOf(event, "host")),
    route: `${http?.method ?? event.httpMethod} ${event.rawPath ?? event.path ?? http?.path}`,
    content: (read) => httpContent(event, read),
  };
}
