<template><p>{{ size }}</p></template>
<script setup>
const size = 3
</script>
