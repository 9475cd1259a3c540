; RUN: --passes "internalize: {exports: [public_name]}, remove-dead, expect-exports: [public_name, second_hop, real, entry]"

; CHECK: @public_name = alias
@public_name = alias void (), ptr @second_hop
; CHECK-NEXT: @second_hop = alias
@second_hop = alias void (), ptr @real
; CHECK-NOT: other
@other_name = alias void (), ptr @other

; CHECK: define void @real()
define void @real() #0 { ret void }
define void @other() #0 { ret void }
; CHECK-NOT: other
; CHECK: define void @entry()
define void @entry() { ret void }

attributes #0 = { nounwind "hlsl.export" }

!dx.entryPoints = !{!0}
!0 = !{ptr addrspace(1) addrspacecast (ptr @entry to ptr addrspace(1)), !"entry", null, null, null}
