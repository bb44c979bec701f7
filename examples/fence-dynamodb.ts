// A holder that is too late gets ConditionalCheckFailedException, and so does a call for an unknown item.
import { DynamoDBClient, UpdateItemCommand } from "@aws-sdk/client-dynamodb";
import type { Locks } from "lockstile";

declare const locks: Locks;
const dynamo = new DynamoDBClient();

export const sellOne = (sku: string) =>
  locks.run(sku, async (lease) => {
    const item = { TableName: "items", Key: { sku: { S: sku } } };
    const token = { N: String(lease.token) };

    const { Attributes } = await dynamo.send(
      new UpdateItemCommand({
        ...item,
        UpdateExpression: "SET fence = :token",
        ConditionExpression: "attribute_exists(stock) AND (attribute_not_exists(fence) OR fence <= :token)",
        ExpressionAttributeValues: { ":token": token },
        ReturnValues: "ALL_NEW",
      }),
    );
    const left = Number(Attributes?.stock?.N) - 1;
    if (left < 0) return false;

    await dynamo.send(
      new UpdateItemCommand({
        ...item,
        UpdateExpression: "SET stock = :left",
        ConditionExpression: "fence = :token",
        ExpressionAttributeValues: { ":token": token, ":left": { N: String(left) } },
      }),
    );
    return true;
  });
