import { count, order } from "./actions.js";

export default function Checkout() {
  return (
    <>
      <form id="count" action={count} />
      <form id="order" action={order} />
    </>
  );
}
