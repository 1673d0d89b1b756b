<script>
let count = 3
</script>
<b>{count}</b>
